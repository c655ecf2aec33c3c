// The connection manager of the simulated RoCE and iWARP devices, in place of librdmacm.

#include <rdma/rdma_cma.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "simulated/device/fabric.hpp"

using namespace hawser::simulated;

namespace {

constexpr int no_listener = 8;
constexpr int stale_connection = 10;
constexpr int rejected_by_program = 28;

struct Letter : rdma_cm_event {
  std::array<std::byte, 56> private_data;
};

struct ManagerChannel : rdma_event_channel {
  Mailbox<Letter> mailbox;
};

struct Id : rdma_cm_id {
  Adapter& adapter() const { return adapter_of(verbs); }
  Mailbox<Letter>& mailbox() const { return static_cast<ManagerChannel*>(channel)->mailbox; }

  Id* peer = nullptr;
  bool listening = false;
  bool connected = false;
  std::uint8_t ack_timeout = 19;
  rdma_conn_param own{};
  rdma_conn_param heard{};
  const Adapter* far = nullptr;
  unsigned unacknowledged = 0;
};

/// Under the fabric's lock.
std::vector<Id*>& ids() {
  static auto* const all = new std::vector<Id*>;
  return *all;
}

Id& id_of(rdma_cm_id* native) { return *static_cast<Id*>(native); }

void tell(Id& id, rdma_cm_event_type type, int status = 0) {
  id.mailbox().put({{.id = &id, .event = type, .status = status}});
}

Id* make_id(Fabric& fabric, rdma_event_channel* channel) {
  ++fabric.other_objects;
  return ids().emplace_back(new Id{{.channel = channel}});
}

int bind_to(Fabric& fabric, Id& id, const sockaddr* address) {
  id.route.addr.src_sin = *reinterpret_cast<const sockaddr_in*>(address);
  id.route.addr.src_sin.sin_port = htons(static_cast<std::uint16_t>(fabric.next_number++));
  for (Adapter& adapter : fabric.adapters) {
    if (adapter.removed || ip_address(adapter.index).s_addr != id.route.addr.src_sin.sin_addr.s_addr)
      continue;
    id.verbs = &adapter.manager_context;
    return 0;
  }
  errno = ENODEV;
  return -1;
}

ibv_qp_attr path_of(const Id& id, ibv_qp_state state) {
  return {.qp_state = state,
          .path_mtu = id.far == nullptr ? IBV_MTU_256 : std::min(id.adapter().mtu(), id.far->mtu()),
          .dest_qp_num = id.heard.qp_num,
          .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
          .ah_attr = {.grh = {.dgid = id.far == nullptr ? ibv_gid{} : id.far->gid()}, .is_global = 1},
          .max_rd_atomic = id.heard.responder_resources,
          .max_dest_rd_atomic = id.heard.initiator_depth,
          .port_num = 1,
          .timeout = id.ack_timeout,
          .retry_cnt = 6};
}

Pair* pair_of(Fabric& fabric, const Id& id) {
  const auto found = fabric.pairs.find(id.own.qp_num);
  return found == fabric.pairs.end() ? nullptr : found->second;
}

/// On iWARP the manager itself starts the queue pair, whose TCP gives up only after many minutes.
void start_stream(Fabric& fabric, Id& id, bool accepted) {
  id.ack_timeout = 25;
  if (Pair* pair = pair_of(fabric, id); pair != nullptr && pair->state == IBV_QPS_INIT) {
    pair->attributes = path_of(id, pair->state = IBV_QPS_RTS);
    pair->must_hear_first = accepted;
  }
  tell(id, RDMA_CM_EVENT_ESTABLISHED);
}

void part(Fabric& fabric, Id& id) {
  const auto end_stream = [&](const Id& end) {
    Pair* pair = pair_of(fabric, end);
    if (pair != nullptr && end.adapter().is(Kind::iwarp)) fabric.fail(*pair);
  };
  end_stream(id);
  Id* peer = std::exchange(id.peer, nullptr);
  if (peer == nullptr) return;
  peer->peer = nullptr;
  if (!id.adapter().plugged || !peer->adapter().plugged) return;
  end_stream(*peer);
  if (peer->connected) return tell(*peer, RDMA_CM_EVENT_DISCONNECTED);
  tell(*peer, RDMA_CM_EVENT_REJECTED, rejected_by_program);
}

void destroy(Fabric& fabric, Id& id) {
  std::vector<Id*> unseen_requests;
  id.mailbox().withdraw([&](const Letter& letter) {
    if (letter.listen_id == &id) unseen_requests.push_back(&id_of(letter.id));
    return letter.id == &id || letter.listen_id == &id;
  });
  for (Id* request : unseen_requests) destroy(fabric, *request);
  part(fabric, id);
  std::erase(ids(), &id);
  --fabric.other_objects;
  delete &id;
}

Id& concerned(const rdma_cm_event& event) {
  return id_of(event.listen_id != nullptr ? event.listen_id : event.id);
}

}  // namespace

void hawser::simulated::announce_removal(const Adapter& adapter) {
  for (Id* id : ids()) {
    if (id->verbs == &adapter.manager_context) tell(*id, RDMA_CM_EVENT_DEVICE_REMOVAL);
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's names are abbreviations.

rdma_event_channel* rdma_create_event_channel() {
  const auto fabric = Fabric::get();
  if (fabric->fails("rdma_create_event_channel")) return nullptr;
  ++fabric->manager_channels;
  const int descriptor = counting_descriptor();
  return new ManagerChannel{{descriptor}, {descriptor}};
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  --Fabric::get()->manager_channels;
  close(channel->fd);
  delete static_cast<ManagerChannel*>(channel);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  const auto fabric = Fabric::get();
  Letter letter{};
  if (fabric->fails("rdma_get_cm_event") || static_cast<ManagerChannel*>(channel)->mailbox.take(&letter) != 0)
    return -1;
  auto* copy = new Letter(letter);
  if (copy->param.conn.private_data_len != 0) copy->param.conn.private_data = copy->private_data.data();
  ++concerned(*copy).unacknowledged;
  *event = copy;
  return 0;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  const auto fabric = Fabric::get();
  --concerned(*event).unacknowledged;
  fabric->acknowledged.notify_all();
  delete static_cast<Letter*>(event);
  return 0;
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void*, rdma_port_space) {
  const auto fabric = Fabric::get();
  if (fabric->fails("rdma_create_id")) return -1;
  *id = make_id(fabric.fabric, channel);
  return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
  auto fabric = Fabric::get();
  fabric->acknowledged.wait(fabric.lock, [id] { return id_of(id).unacknowledged == 0; });
  destroy(fabric.fabric, id_of(id));
  return 0;
}

int rdma_set_option(rdma_cm_id* id, int, int name, void* value, std::size_t) {
  if (name == RDMA_OPTION_ID_ACK_TIMEOUT) id_of(id).ack_timeout = *static_cast<std::uint8_t*>(value);
  return 0;
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* address) {
  return bind_to(Fabric::get().fabric, id_of(id), address);
}

int rdma_listen(rdma_cm_id* id, int) {
  const auto fabric = Fabric::get();
  if (fabric->fails("rdma_listen", id->verbs)) return -1;
  id_of(id).listening = true;
  return 0;
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* source, sockaddr* destination, int) {
  const auto fabric = Fabric::get();
  if (fabric->fails("rdma_resolve_addr") || bind_to(fabric.fabric, id_of(id), source) != 0) return -1;
  id->route.addr.dst_sin = *reinterpret_cast<const sockaddr_in*>(destination);
  tell(id_of(id), RDMA_CM_EVENT_ADDR_RESOLVED);
  return 0;
}

int rdma_resolve_route(rdma_cm_id* id, int) {
  const auto fabric = Fabric::get();
  if (fabric->fails("rdma_resolve_route", id->verbs)) return -1;
  tell(id_of(id), RDMA_CM_EVENT_ROUTE_RESOLVED);
  return 0;
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attributes, int* mask) {
  const auto fabric = Fabric::get();
  if (fabric->fails("rdma_init_qp_attr", id->verbs)) return -1;
  *attributes = path_of(id_of(id), attributes->qp_state);
  *mask = IBV_QP_STATE | mask_to_reach(attributes->qp_state);
  return 0;
}

int rdma_connect(rdma_cm_id* native, rdma_conn_param* wanted) {
  const auto fabric = Fabric::get();
  if (fabric->fails("rdma_connect", native->verbs)) return -1;
  Id& id = id_of(native);
  id.own = *wanted;
  const auto found = std::ranges::find_if(ids(), [&](const Id* each) {
    return each->listening && each->route.addr.src_sin.sin_port == id.route.addr.dst_sin.sin_port;
  });
  if (found == ids().end()) return tell(id, RDMA_CM_EVENT_REJECTED, no_listener), 0;
  Id& listener = **found;
  if (!id.adapter().plugged || !listener.adapter().plugged) return 0;
  if (fabric->stale_rejects > 0)
    return --fabric->stale_rejects, tell(id, RDMA_CM_EVENT_REJECTED, stale_connection), 0;

  Id& request = *(id.peer = make_id(fabric.fabric, listener.channel));
  request.verbs = listener.verbs;
  request.peer = &id;
  request.heard = *wanted;
  request.far = &id.adapter();
  Letter letter{{.id = &request, .listen_id = &listener, .event = RDMA_CM_EVENT_CONNECT_REQUEST}};
  // Private data arrives padded, and the two counts from the listener's point of view.
  std::copy_n(static_cast<const std::byte*>(wanted->private_data), wanted->private_data_len,
              letter.private_data.begin());
  letter.param.conn = {.private_data_len = static_cast<std::uint8_t>(letter.private_data.size()),
                       .responder_resources = wanted->initiator_depth,
                       .initiator_depth = wanted->responder_resources};
  listener.mailbox().put(letter);
  return 0;
}

int rdma_accept(rdma_cm_id* native, rdma_conn_param* granted) {
  const auto fabric = Fabric::get();
  Id& id = id_of(native);
  if (fabric->fails("rdma_accept", id.verbs)) return -1;
  if (id.peer == nullptr) return errno = EINVAL, -1;
  id.own = id.peer->heard = *granted;
  id.peer->far = &id.adapter();
  id.connected = id.peer->connected = true;
  if (!id.adapter().is(Kind::iwarp)) return tell(*id.peer, RDMA_CM_EVENT_CONNECT_RESPONSE), 0;
  start_stream(fabric.fabric, id, true);
  start_stream(fabric.fabric, *id.peer, false);
  return 0;
}

int rdma_establish(rdma_cm_id* id) {
  const auto fabric = Fabric::get();
  if (fabric->fails("rdma_establish", id->verbs)) return -1;
  if (Id* peer = id_of(id).peer) tell(*peer, RDMA_CM_EVENT_ESTABLISHED);
  return 0;
}

int rdma_reject(rdma_cm_id* id, const void*, std::uint8_t) {
  return part(Fabric::get().fabric, id_of(id)), 0;
}
int rdma_notify(rdma_cm_id*, ibv_event_type) { return errno = EISCONN, -1; }

int rdma_disconnect(rdma_cm_id* id) {
  const auto fabric = Fabric::get();
  if (fabric->fails("rdma_disconnect", id->verbs)) return -1;
  part(fabric.fabric, id_of(id));
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
