#include "client/fabric/ucx/worker.h"

#include <cstdio>
#include <utility>

namespace convene::fabric {
namespace {

constexpr unsigned kActiveMessage = 1;
// Left to itself, UCX 1.22 sends megabytes eagerly over TCP, and the receiver copies them thrice.
constexpr size_t kRendezvousSize = 128 << 10;

}  // namespace

UcxWorker::UcxWorker(const UcxContext& context) {
  const ucp_worker_params_t params{
      .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_FLAGS,
      .thread_mode = UCS_THREAD_MODE_SERIALIZED,
      .flags = UCP_WORKER_FLAG_IGNORE_REQUEST_LEAK};
  ucp_worker_h worker = nullptr;
  check_ucx(ucp_worker_create(context.get(), &params, &worker), "create a UCX worker");
  worker_.reset(worker);
  check_ucx(ucp_worker_get_efd(worker, &descriptor_), "get a UCX worker's descriptor");

  ucp_address_t* address = nullptr;
  size_t size = 0;
  check_ucx(ucp_worker_get_address(worker, &address, &size), "get a UCX worker's address");
  address_.assign(reinterpret_cast<const char*>(address), size);
  ucp_worker_release_address(worker, address);

  const ucp_am_handler_param_t handler{
      .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                    UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
      .id = kActiveMessage,
      .flags = UCP_AM_FLAG_WHOLE_MSG,
      .cb = note_arrival,
      .arg = this};
  check_ucx(ucp_worker_set_am_recv_handler(worker, &handler), "set a UCX message handler");
}

unsigned UcxWorker::progress(Events& events) {
  unsigned count = ucp_worker_progress(get());
  // Errors come last: what a peer sent before it hung up still counts.
  handed_out_.swap(arrivals_);
  for (Arrival& arrival : handed_out_) {
    events.on_arrival(arrival);
    if (arrival.rendezvous != nullptr) ucp_am_data_release(get(), arrival.rendezvous);
    ++count;
  }
  handed_out_.clear();
  for (; !finished_.empty(); ++count) {
    finished_.front().done(finished_.front().status);
    finished_.pop_front();
  }
  for (; !errors_.empty(); ++count) {
    const auto [endpoint, status] = errors_.back();
    errors_.pop_back();
    events.on_endpoint_error(endpoint, status);
  }
  return count;
}

bool UcxWorker::arm() {
  return arrivals_.empty() && finished_.empty() && errors_.empty() &&
         ucp_worker_arm(get()) != UCS_ERR_BUSY;
}

ucp_ep_h UcxWorker::connect(ucp_ep_params_t params) {
  params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
  params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  params.err_handler = {.cb =
                            [](void* self, ucp_ep_h failed, ucs_status_t status) {
                              static_cast<UcxWorker*>(self)->errors_.emplace_back(failed, status);
                            },
                        .arg = this};
  ucp_ep_h endpoint = nullptr;
  check_ucx(ucp_ep_create(get(), &params, &endpoint), "connect", CONVENE_ERR_PEER_LOST);
  return endpoint;
}

void UcxWorker::forget(ucp_ep_h endpoint) {
  std::erase_if(errors_, [&](const auto& error) { return error.first == endpoint; });
}

ucs_status_t UcxWorker::send(ucp_ep_h endpoint, const Frame& frame, Pieces body, bool copy,
                             Done done) {
  // UCX reads the header until the request ends. A copied body lies behind it.
  const size_t size = total_size(body);
  Block bytes(frame.size() + (copy ? size : 0));
  char* header = bytes.data();
  char* end = frame.encode(header);
  if (copy) gather(body, end);
  const Buffer data = copy ? Buffer{end, size, CONVENE_MEMORY_HOST} : body.front();
  const auto issue = [&](ucp_request_param_t& params) {
    set_memory_type(params, data.memory);
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    params.flags = copy ? UCP_AM_SEND_FLAG_EAGER : 0;
    if (size >= kRendezvousSize) params.flags = UCP_AM_SEND_FLAG_RNDV;
    if (frame.names_sender) params.flags |= UCP_AM_SEND_FLAG_REPLY;
    return ucp_am_send_nbx(endpoint, kActiveMessage, header, frame.size(), data.data, size,
                           &params);
  };
  return start(issue, std::move(done), std::move(bytes));
}

ucs_status_t UcxWorker::fetch(Arrival& arrival, const Buffer& into, Done done) {
  const auto issue = [&](ucp_request_param_t& params) {
    set_memory_type(params, into.memory);
    params.cb.recv_am = [](void* handle, ucs_status_t status, size_t, void* request) {
      note_completion(handle, status, request);
    };
    return ucp_am_recv_data_nbx(get(), std::exchange(arrival.rendezvous, nullptr), into.data,
                                into.size, &params);
  };
  return start(issue, std::move(done));
}

ucp_request_param_t UcxWorker::prepare(Done done, Block keep) {
  running_.push_front({this, std::move(done), std::move(keep)});
  running_.front().position = running_.begin();
  return {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
          .cb = {.send = note_completion},
          .user_data = &running_.front()};
}

ucs_status_t UcxWorker::started(ucs_status_ptr_t result, const ucp_request_param_t& params) {
  auto* request = static_cast<Request*>(params.user_data);
  if (UCS_PTR_IS_PTR(result) || request->status != UCS_INPROGRESS) return UCS_INPROGRESS;
  running_.erase(request->position);
  return UCS_PTR_STATUS(result);
}

void UcxWorker::note_completion(void* handle, ucs_status_t status, void* request) {
  auto& noted = *static_cast<Request*>(request);
  noted.status = status;
  noted.worker->finished_.splice(noted.worker->finished_.end(), noted.worker->running_,
                                 noted.position);
  ucp_request_free(handle);
}

ucs_status_t UcxWorker::note_arrival(void* self, const void* header, size_t header_size, void* data,
                                     size_t size, const ucp_am_recv_param_t* param) {
  try {
    Arrival arrival{Frame::decode({static_cast<const char*>(header), header_size}), size};
    const bool rendezvous = param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    if (rendezvous) {
      arrival.rendezvous = data;
    } else {
      const Buffer body{data, size, CONVENE_MEMORY_HOST};
      arrival.data = Block::copy_of({&body, 1});
    }
    if (param->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP) arrival.sender = param->reply_ep;
    static_cast<UcxWorker*>(self)->arrivals_.push_back(std::move(arrival));
    return rendezvous ? UCS_INPROGRESS : UCS_OK;
  } catch (const std::exception&) {
    return UCS_OK;  // without a header there is no link to answer on
  }
}

convene_path_t path_of(ucp_ep_h endpoint) {
  // A lane reads "lane[0]:  2:tcp/eth0.0 md[1] -> md[1]/tcp/sysdev[255] am am_bw#0".
  const std::string text = printed([&](FILE* to) { ucp_ep_print_info(endpoint, to); });
  convene_path_t path{.transport = "unknown", .device = "unknown"};
  for (size_t at = text.find("lane["); at != std::string::npos; at = text.find("lane[", at + 1)) {
    const std::string line = text.substr(at, text.find('\n', at) - at) + " ";
    if (line.find(" am ") == std::string::npos) continue;
    if (sscanf(line.c_str(), "%*s %*[0-9]:%31[^/]/%63s", path.transport, path.device) != 2) {
      continue;
    }
    if (char* suffix = strrchr(path.device, '.')) *suffix = '\0';
    break;
  }
  return path;
}

}  // namespace convene::fabric
