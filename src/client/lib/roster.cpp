#include "client/lib/roster.h"

#include <pthread.h>

#include <atomic>

#include "client/lib/client.h"

namespace convene::client::roster {
namespace {

struct Member {
  Client* client;
  std::mutex* lock;
};

std::mutex roster_lock;
std::vector<Member>* members = nullptr;  // never freed: threads may outlive static destructors
std::atomic<int> unfinalized = 0;

void before_fork() {
  roster_lock.lock();
  for (const Member& member : *members) member.lock->lock();
}

void after_fork() {
  for (const Member& member : *members) member.lock->unlock();
  roster_lock.unlock();
}

void after_fork_in_child() {
  unfinalized = 0;
  for (const Member& member : *members) member.client->on_forked();
  after_fork();
}

void set_up() {
  members = new std::vector<Member>;
  pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

}  // namespace

void add(Client* client, std::mutex* its_lock) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, set_up);
  const Lock lock(roster_lock);
  members->push_back({client, its_lock});
  ++unfinalized;
}

void remove(Client* client) {
  const Lock lock(roster_lock);
  std::erase_if(*members, [&](const Member& member) { return member.client == client; });
}

bool note_finalized() {
  return --unfinalized == 0;
}

}  // namespace convene::client::roster
