// What libpmix asks of its host. These run on libpmix's thread: each copies its arguments and posts
// the rest to the main thread.
#include "daemon/front/pmix/interpose.h"
#include "daemon/front/pmix/server.h"
#include "daemon/front/pmix/spawn.h"

namespace convene::pmix {
namespace {

Server* server = nullptr;

pmix_status_t later(Agenda::Task task) {
  server->agenda.post(std::move(task));
  return PMIX_SUCCESS;
}

Proc proc_of(const pmix_proc_t& proc) {
  return {server->namespaces.job_of(proc.nspace), proc.rank};
}

template <class Message>
pmix_status_t forward(const pmix_proc_t* sender, const Message& message, Completion done) {
  return later([rank = sender->rank, message, done] {
    server->link.request(rank, message,
                         [done](const wire::Reply& reply, Fd) { done(to_pmix(reply.status)); });
  });
}

pmix_status_t on_finalize(const pmix_proc_t* proc, void*, pmix_op_cbfunc_t done, void* context) {
  hide_next_hang_up(proc->rank);
  later([rank = proc->rank] { server->link.leave(rank); });
  return forward(proc, wire::Finalize{}, {done, context});
}

pmix_status_t on_abort(const pmix_proc_t* proc, void*, int code, const char* message, pmix_proc_t*,
                       std::size_t, pmix_op_cbfunc_t done, void* context) {
  // Open MPI 4 sends "N/A" for no message, and Open MPI 5 a null pointer.
  const bool has_message = message != nullptr && std::string_view(message) != "N/A";
  return forward(proc, wire::Abort{code, has_message ? message : ""}, {done, context});
}

pmix_status_t start_fence(std::span<const pmix_proc_t> procs, Directives directives,
                          Fences::Request request) {
  // A local participant has died. The other hosts hear of it from the daemons.
  if (directives.number(PMIX_LOCAL_COLLECTIVE_STATUS).value_or(0) && !request.spares_the_dead) {
    return later([request] { request.done(PMIX_ERR_UNREACH, {}); });
  }
  for (const pmix_proc_t& proc : procs) request.procs.push_back(proc_of(proc));
  return later([request = std::move(request)] { server->fences.start(request); });
}

pmix_status_t on_fence(const pmix_proc_t* procs, std::size_t proc_count, const pmix_info_t* info,
                       std::size_t info_count, char* data, std::size_t size,
                       pmix_modex_cbfunc_t done, void* context) {
  const Directives directives(info, info_count);
  Fences::Request request{.timeout = directives.timeout(), .done = DataCompletion{done, context}};
  const Bytes blob(std::shared_ptr<void>(data, free), {data, size});
  if (directives.flag(PMIX_COLLECT_DATA)) request.blob = blob;
  request.spares_the_dead = server->link.identity().ulfm && !request.blob;
  return start_fence({procs, proc_count}, directives, std::move(request));
}

// Connecting and disconnecting are each a fence that may span jobs.
pmix_status_t on_connect(const pmix_proc_t* procs, std::size_t proc_count, const pmix_info_t* info,
                         std::size_t info_count, pmix_op_cbfunc_t done, void* context) {
  const auto finish = [=](pmix_status_t status, const Bytes&) { done(status, context); };
  return start_fence({procs, proc_count}, {info, info_count}, {.done = finish});
}

pmix_status_t on_group(pmix_group_operation_t operation, char* name, const pmix_proc_t* procs,
                       std::size_t proc_count, const pmix_info_t* info, std::size_t info_count,
                       pmix_info_cbfunc_t done, void* context) {
  const Directives directives(info, info_count);
  const std::span members(procs, proc_count);
  later([] { server->warn_of_other_library(); });
  if (operation == PMIX_GROUP_DESTRUCT) {
    // Unless a group within this host is let go at once, libpmix 5 asks a second time for the same
    // operation, and hangs.
    if (directives.flag(PMIX_GROUP_LOCAL_ONLY)) return PMIX_OPERATION_SUCCEEDED;
    return start_fence(members, directives, {.done = Groups::on_destructed({done, context})});
  }
  return start_fence(members, directives,
                     {.blob = directives.bytes(PMIX_GROUP_ENDPT_DATA),
                      .done = server->groups.on_constructed(name, members, {done, context})});
}

// Open MPI 5 reports its errors this way and no other.
void on_log(const pmix_proc_t* proc, const pmix_info_t* data, std::size_t count, const pmix_info_t*,
            std::size_t, pmix_op_cbfunc_t done, void* context) {
  const Directives channels(data, count);
  forward(proc, wire::Log{channels.text(PMIX_LOG_STDERR) + channels.text(PMIX_LOG_STDOUT)},
          {done, context});
}

pmix_status_t on_direct_modex(const pmix_proc_t* owner, const pmix_info_t* info, std::size_t count,
                              pmix_modex_cbfunc_t done, void* context) {
  const Directives directives(info, count);
  server->modex.post(
      {proc_of(*owner), directives.text(PMIX_REQUIRED_KEY), directives.timeout(), {done, context}});
  return PMIX_SUCCESS;
}

pmix_status_t on_publish(const pmix_proc_t* proc, const pmix_info_t* info, std::size_t count,
                         pmix_op_cbfunc_t done, void* context) {
  const auto entries = names_to_publish({info, count});
  if (!entries) return PMIX_ERR_PACK_FAILURE;
  return later([=, rank = proc->rank] { server->names.publish(rank, *entries, {done, context}); });
}

pmix_status_t on_lookup(const pmix_proc_t* proc, char** keys, const pmix_info_t* info,
                        std::size_t count, pmix_lookup_cbfunc_t done, void* context) {
  const Directives directives(info, count);
  const bool waits = directives.flag(PMIX_WAIT) || directives.number(PMIX_WAIT);
  const NameLookup lookup{*proc, words_of(keys), waits ? directives.timeout() : 0, done, context};
  return later([lookup] { server->names.look_up(lookup); });
}

pmix_status_t on_unpublish(const pmix_proc_t* proc, char** keys, const pmix_info_t*, std::size_t,
                           pmix_op_cbfunc_t done, void* context) {
  return later([=, rank = proc->rank, names = words_of(keys)] {
    server->names.unpublish(rank, names, {done, context});
  });
}

pmix_status_t on_spawn(const pmix_proc_t* proc, const pmix_info_t* info, std::size_t info_count,
                       const pmix_app_t* apps, std::size_t app_count, pmix_spawn_cbfunc_t done,
                       void* context) {
  std::string notes;
  const SpawnRequest request = to_spawn({info, info_count}, {apps, app_count}, notes);
  if (!notes.empty()) forward(proc, wire::Log{notes}, {});
  return later([=, rank = proc->rank] {
    server->spawn(rank, request, [=](pmix_status_t status, const std::string& name) {
      done(status, name.empty() ? nullptr : make_proc(name, 0).nspace, context);
    });
  });
}

// libpmix takes on the files that ranks want removed only if its host has this function.
pmix_status_t on_job_control(const pmix_proc_t*, const pmix_proc_t*, std::size_t,
                             const pmix_info_t*, std::size_t, pmix_info_cbfunc_t, void*) {
  return PMIX_ERR_NOT_SUPPORTED;
}

}  // namespace

pmix_server_module_t* callbacks(Server* new_server) {
  // Room to spare: a newer libpmix than the one built against copies a longer table.
  static struct {
    pmix_server_module_t known{.client_finalized = on_finalize,
                               .abort = on_abort,
                               .fence_nb = on_fence,
                               .direct_modex = on_direct_modex,
                               .publish = on_publish,
                               .lookup = on_lookup,
                               .unpublish = on_unpublish,
                               .spawn = on_spawn,
                               .connect = on_connect,
                               .disconnect = on_connect,
                               .log = on_log,
                               .job_control = on_job_control,
                               .group = on_group};
    void* newer[32]{};
  } table;
  server = new_server;
  return &table.known;
}

}  // namespace convene::pmix
