#include "client/fabric/ucx/listener.h"

namespace convene::fabric {

ucs_status_t UcxListener::bind(UcxWorker& worker, const SocketAddress& address) {
  const auto note_request = [](ucp_conn_request_h request, void* self) {
    static_cast<UcxListener*>(self)->on_request_(request);
  };
  const ucp_listener_params_t params{
      .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
      .sockaddr = {address.get(), address.size()},
      .conn_handler = {note_request, this}};
  ucp_listener_h listener = nullptr;
  const ucs_status_t status = ucp_listener_create(worker.get(), &params, &listener);
  if (status != UCS_OK) return status;
  listener_.reset(listener);

  ucp_listener_attr_t bound{.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
  check_ucx(ucp_listener_query(listener, &bound), "learn the listener's port");
  address_ = SocketAddress(bound.sockaddr);
  return UCS_OK;
}

}  // namespace convene::fabric
