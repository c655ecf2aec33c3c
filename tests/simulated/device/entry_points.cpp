// Defined in the program itself, these take precedence over the functions of libibverbs.

#include <endian.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "simulated/device/fabric.hpp"

using namespace hawser::simulated;

namespace {

template <class Request>
int post_chain(ibv_qp* native, Request* request, Request** refused) {
  const auto fabric = Fabric::get();
  auto& pair = *static_cast<Pair*>(native);
  ++(std::is_same_v<Request, ibv_send_wr> ? fabric->tally.send_posts : fabric->tally.receive_posts);
  for (; request != nullptr; request = request->next) {
    if (fabric->fails(std::is_same_v<Request, ibv_send_wr> ? "ibv_post_send" : "ibv_post_recv") ||
        (pair.state == IBV_QPS_ERR && adapter_of(pair.context).model.refuses_posts_once_failed)) {
      *refused = request;
      return EINVAL;
    }
    fabric->post(pair, *request);
  }
  return 0;
}

int poll_queue(ibv_cq* queue, int most, ibv_wc* completions) {
  const auto fabric = Fabric::get();
  return fabric->fails("ibv_poll_cq") ? -1 : fabric->poll(*static_cast<Queue*>(queue), most, completions);
}

int arm_queue(ibv_cq* queue, int) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_req_notify_cq")) return errno;
  static_cast<Queue*>(queue)->armed = true;
  return 0;
}

template <class Object>
int destroy_childless(Object* object, std::string_view violation) {
  require(object->children == 0, violation);
  delete object;
  return 0;
}

ibv_mw* allocate_window(ibv_pd* domain, ibv_mw_type type) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_alloc_mw", domain->context)) return nullptr;
  ++static_cast<Domain*>(domain)->children;
  const std::uint32_t number = fabric->next_number++;
  return fabric->windows[number] = new Window{{domain->context, domain, number << 8, number, type}};
}

int free_window(ibv_mw* native) {
  const auto fabric = Fabric::get();
  auto* window = static_cast<Window*>(native);
  --static_cast<Domain*>(window->pd)->children;
  if (window->region != nullptr) --window->region->children;
  fabric->windows.erase(window->handle);
  delete window;
  return 0;
}

// The default key is not at index 0, as on a partitioned fabric.
constexpr std::array<std::uint16_t, 2> partitions{0x7fff, 0xffff};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's names are abbreviations.

ibv_device** ibv_get_device_list(int* count) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_get_device_list")) return nullptr;
  auto* list = new ibv_device* [fabric->adapters.size() + 1] {};
  *count = 0;
  for (Adapter& adapter : fabric->adapters) {
    if (!adapter.removed) list[(*count)++] = &adapter;
  }
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

ibv_context* ibv_open_device(ibv_device* device) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_open_device", &static_cast<Adapter*>(device)->manager_context)) return nullptr;
  auto* context =
      new Context{{.device = device, .cmd_fd = counting_descriptor(), .async_fd = counting_descriptor()}};
  context->mailbox.descriptor = context->async_fd;
  context->ops.alloc_mw = allocate_window;
  context->ops.dealloc_mw = free_window;
  context->ops.poll_cq = poll_queue;
  context->ops.req_notify_cq = arm_queue;
  context->ops.post_send = post_chain;
  context->ops.post_recv = post_chain;
  fabric->contexts.insert(context);
  return context;
}

int ibv_close_device(ibv_context* context) {
  const auto fabric = Fabric::get();
  fabric->contexts.erase(static_cast<Context*>(context));
  close(context->cmd_fd);
  close(context->async_fd);
  return destroy_childless(static_cast<Context*>(context), "a device was closed while in use");
}

int ibv_query_device(ibv_context* context, ibv_device_attr* attributes) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_query_device", context)) return errno;
  const Model& model = adapter_of(context).model;
  *attributes = {.node_guid = htobe64(1 + adapter_of(context).index),
                 .max_mr_size = UINT64_MAX,
                 .max_qp_wr = model.max_depth,
                 .device_cap_flags = model.has_windows ? unsigned{IBV_DEVICE_MEM_WINDOW_TYPE_2B} : 0U,
                 .max_sge = model.max_slices,
                 .max_cqe = 4 * model.max_depth,
                 .max_qp_rd_atom = model.max_reads,
                 .max_qp_init_rd_atom = model.max_reads,
                 .atomic_cap = model.has_atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
                 .phys_port_cnt = 1};
  return 0;
}

int(ibv_query_port)(ibv_context* context, std::uint8_t, _compat_ibv_port_attr* attributes) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_query_port", context)) return errno;
  const Adapter& adapter = adapter_of(context);
  *reinterpret_cast<ibv_port_attr*>(attributes) = {
      .state = IBV_PORT_ACTIVE,
      .max_mtu = IBV_MTU_4096,
      .active_mtu = adapter.mtu(),
      .gid_tbl_len = 1,
      .max_msg_sz = adapter.model.max_message,
      .pkey_tbl_len = partitions.size(),
      .lid = adapter.lid(),
      .active_width = 2,
      .active_speed = static_cast<std::uint8_t>(32 >> adapter.index),
      .link_layer = static_cast<std::uint8_t>(adapter.is(Kind::infiniband) ? IBV_LINK_LAYER_INFINIBAND
                                                                           : IBV_LINK_LAYER_ETHERNET)};
  return 0;
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* rows, std::size_t, std::uint32_t,
                             std::size_t) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_query_gid_table", context)) return -errno;
  const Adapter& adapter = adapter_of(context);
  *rows = {.gid = adapter.gid(),
           .port_num = 1,
           .gid_type = adapter.is(Kind::roce) ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_IB,
           .ndev_ifindex = adapter.is(Kind::infiniband) ? 0 : 1 + adapter.index};
  return 1;
}

int ibv_query_pkey(ibv_context* context, std::uint8_t, int index, __be16* key) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_query_pkey", context)) return -1;
  *key = htobe16(partitions.at(index));
  return 0;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_get_async_event")) return -1;
  if (static_cast<Context*>(context)->mailbox.take(event) != 0) return -1;
  if (is_of_a_pair(event->event_type)) ++static_cast<Pair*>(event->element.qp)->unacknowledged;
  return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
  const auto fabric = Fabric::get();
  if (is_of_a_pair(event->event_type)) --static_cast<Pair*>(event->element.qp)->unacknowledged;
  fabric->acknowledged.notify_all();
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_alloc_pd", context)) return nullptr;
  ++static_cast<Context*>(context)->children;
  return new Domain{{context}};
}

int ibv_dealloc_pd(ibv_pd* domain) {
  const auto fabric = Fabric::get();
  --static_cast<Context*>(domain->context)->children;
  return destroy_childless(static_cast<Domain*>(domain), "a protection domain was freed while in use");
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* start, std::size_t length, std::uint64_t, unsigned access) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_reg_mr", domain->context)) return nullptr;
  if (fabric->pinned + length > fabric->lock_limit) {
    errno = ENOMEM;
    return nullptr;
  }
  fabric->pinned += length;
  ++static_cast<Domain*>(domain)->children;
  const std::uint32_t key = fabric->next_number++;
  return fabric->regions[key] = new Region{{domain->context, domain, start, length, 0, key, ~key}, access};
}

int ibv_dereg_mr(ibv_mr* region) {
  const auto fabric = Fabric::get();
  --static_cast<Domain*>(region->pd)->children;
  fabric->regions.erase(region->lkey);
  fabric->pinned -= region->length;
  return destroy_childless(static_cast<Region*>(region), "a region was deregistered under a bound window");
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_create_comp_channel", context)) return nullptr;
  const int descriptor = counting_descriptor();
  if (descriptor < 0) return nullptr;
  ++fabric->other_objects;
  return new Channel{{context, descriptor}, {descriptor}};
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  const auto fabric = Fabric::get();
  require(channel->refcnt == 0, "a completion channel was destroyed while in use");
  close(channel->fd);
  --fabric->other_objects;
  delete static_cast<Channel*>(channel);
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int capacity, void* tag, ibv_comp_channel* channel, int) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_create_cq", context)) return nullptr;
  ++static_cast<Context*>(context)->children;
  ++fabric->other_objects;
  if (channel != nullptr) ++channel->refcnt;
  return new Queue{{context, channel, tag, 0, capacity}};
}

int ibv_destroy_cq(ibv_cq* native) {
  auto fabric = Fabric::get();
  auto* queue = static_cast<Queue*>(native);
  fabric->acknowledged.wait(fabric.lock, [queue] { return queue->unacknowledged == 0; });
  --static_cast<Context*>(queue->context)->children;
  --fabric->other_objects;
  if (auto* channel = static_cast<Channel*>(queue->channel)) {
    --channel->refcnt;
    channel->mailbox.withdraw([queue](ibv_cq* woken) { return woken == queue; });
  }
  return destroy_childless(queue, "a completion queue was destroyed while in use");
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** queue, void** tag) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_get_cq_event")) return -1;
  if (static_cast<Channel*>(channel)->mailbox.take(queue) != 0) return -1;
  ++static_cast<Queue*>(*queue)->unacknowledged;
  *tag = (*queue)->cq_context;
  return 0;
}

void ibv_ack_cq_events(ibv_cq* queue, unsigned count) {
  const auto fabric = Fabric::get();
  static_cast<Queue*>(queue)->unacknowledged -= count;
  fabric->acknowledged.notify_all();
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_create_qp", domain->context)) return nullptr;
  const Model& model = adapter_of(domain->context).model;
  if (wanted->qp_type != IBV_QPT_RC || wanted->cap.max_inline_data > model.max_inline ||
      std::cmp_greater(std::max(wanted->cap.max_send_sge, wanted->cap.max_recv_sge), model.max_slices) ||
      std::cmp_greater(std::max(wanted->cap.max_send_wr, wanted->cap.max_recv_wr), model.max_depth)) {
    errno = EINVAL;
    return nullptr;
  }
  ++static_cast<Domain*>(domain)->children;
  ++static_cast<Queue*>(wanted->send_cq)->children;
  ++static_cast<Queue*>(wanted->recv_cq)->children;
  const std::uint32_t number = fabric->next_number++;
  return fabric->pairs[number] = new Pair{{.context = domain->context,
                                           .pd = domain,
                                           .send_cq = wanted->send_cq,
                                           .recv_cq = wanted->recv_cq,
                                           .qp_num = number,
                                           .qp_type = IBV_QPT_RC},
                                          wanted->cap};
}

int ibv_destroy_qp(ibv_qp* native) {
  auto fabric = Fabric::get();
  auto* pair = static_cast<Pair*>(native);
  fabric->acknowledged.wait(fabric.lock, [pair] { return pair->unacknowledged == 0; });
  static_cast<Context*>(pair->context)->mailbox.withdraw([pair](const ibv_async_event& event) {
    return is_of_a_pair(event.event_type) && event.element.qp == pair;
  });
  for (const auto& [number, window] : fabric->windows) {
    require(window->region == nullptr || window->queue_pair != pair->qp_num,
            "a queue pair was destroyed under a bound window");
  }
  --static_cast<Domain*>(pair->pd)->children;
  for (auto* queue : {static_cast<Queue*>(pair->send_cq), static_cast<Queue*>(pair->recv_cq)}) {
    --queue->children;
    std::erase_if(queue->entries,
                  [pair](const Queue::Entry& entry) { return entry.completion.qp_num == pair->qp_num; });
  }
  fabric->pairs.erase(pair->qp_num);
  delete pair;
  return 0;
}

int ibv_modify_qp(ibv_qp* native, ibv_qp_attr* given, int mask) {
  const auto fabric = Fabric::get();
  if (fabric->fails("ibv_modify_qp", native->context)) return errno;
  auto& pair = *static_cast<Pair*>(native);
  ibv_qp_attr& kept = pair.attributes;
  if (mask == IBV_QP_STATE && given->qp_state == IBV_QPS_ERR) {
    fabric->fail(pair);
    return 0;
  }
  const bool follows =
      given->qp_state == pair.state + 1 || (given->qp_state == IBV_QPS_INIT && pair.state == IBV_QPS_INIT);
  if (!follows || mask != (IBV_QP_STATE | mask_to_reach(given->qp_state))) return EINVAL;
  const Adapter& adapter = adapter_of(pair.context);
  pair.state = given->qp_state;
  if (pair.state == IBV_QPS_INIT) {
    pair.limited_member = adapter.is(Kind::infiniband) && partitions.at(given->pkey_index) != 0xffff;
    kept.qp_access_flags = given->qp_access_flags;
  } else if (pair.state == IBV_QPS_RTR) {
    given->qp_access_flags = kept.qp_access_flags;
    kept = *given;
    fabric->wake();
  } else {
    require(given->timeout != 0, "an acknowledgement timeout of 0 never expires");
    kept.sq_psn = given->sq_psn;
    require(given->max_rd_atomic <= adapter.model.max_reads, "more reads than the device allows");
    kept.timeout = given->timeout;
    kept.retry_cnt = given->retry_cnt;
    kept.max_rd_atomic = given->max_rd_atomic;
  }
  return 0;
}

int ibv_query_qp(ibv_qp* pair, ibv_qp_attr* attributes, int, ibv_qp_init_attr*) {
  const auto fabric = Fabric::get();
  *attributes = static_cast<Pair*>(pair)->attributes;
  attributes->qp_state = pair->state;
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
