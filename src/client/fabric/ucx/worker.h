#pragma once

#include <list>
#include <vector>

#include "client/fabric/ucx/context.h"
#include "client/fabric/wire/frame.h"

namespace convene::fabric {

// One fragment, as it came.
struct Arrival {
  Frame frame;
  size_t size = 0;
  Block data;                  // a short fragment
  void* rendezvous = nullptr;  // or UCX's handle for fetching a long one
  ucp_ep_h sender = nullptr;   // of a hello that came through a listener
};

// A UCX worker whose callbacks only take notes, which `progress` then hands out. So no logic runs
// inside UCX, and none is entered twice. For one thread at a time, except `wake`.
class UcxWorker {
 public:
  class Events {
   public:
    virtual void on_arrival(Arrival& arrival) = 0;
    virtual void on_endpoint_error(ucp_ep_h endpoint, ucs_status_t status) = 0;

   protected:
    ~Events() = default;
  };
  using Done = std::function<void(ucs_status_t)>;

  explicit UcxWorker(const UcxContext& context);

  ucp_worker_h get() const { return worker_.get(); }
  const std::string& address() const { return address_; }
  int descriptor() const { return descriptor_; }

  // Returns how many things happened.
  unsigned progress(Events& events);
  // True if the descriptor will poll readable at the next event; false if there is work now.
  bool arm();
  void wake() { ucp_worker_signal(get()); }

  // Makes an endpoint whose failure is reported.
  ucp_ep_h connect(ucp_ep_params_t params);
  // Forgets the errors noted for an endpoint, whose address may be used again.
  void forget(ucp_ep_h endpoint);

  // Each starts a request and returns its status. Only after UCS_INPROGRESS does `done` run.
  template <class Issue>
  ucs_status_t start(Issue issue, Done done, Block keep = {}) {
    ucp_request_param_t params = prepare(std::move(done), std::move(keep));
    return started(issue(params), params);
  }
  ucs_status_t send(ucp_ep_h endpoint, const Frame& frame, Pieces body, bool copy, Done done);
  ucs_status_t fetch(Arrival& arrival, const Buffer& into, Done done);

 private:
  struct Request {
    UcxWorker* worker;
    Done done;
    Block keep;
    std::list<Request>::iterator position;
    ucs_status_t status = UCS_INPROGRESS;
  };

  ucp_request_param_t prepare(Done done, Block keep);
  ucs_status_t started(ucs_status_ptr_t result, const ucp_request_param_t& params);
  static void note_completion(void* handle, ucs_status_t status, void* request);
  static ucs_status_t note_arrival(void* self, const void* header, size_t header_size, void* data,
                                   size_t size, const ucp_am_recv_param_t* param);

  std::list<Request> running_, finished_;
  std::vector<Arrival> arrivals_, handed_out_;
  std::vector<std::pair<ucp_ep_h, ucs_status_t>> errors_;
  std::string address_;
  int descriptor_ = -1;
  // Last, so that it goes first: the memory of an unfinished request outlives it.
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
};

// Tells UCX the memory's type, which saves it from finding out.
inline void set_memory_type(ucp_request_param_t& params, convene_memory_t memory) {
  params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  params.memory_type = ucx_memory_type(memory);
}

// The transport and device of the lane that carries an endpoint's messages.
convene_path_t path_of(ucp_ep_h endpoint);

}  // namespace convene::fabric
