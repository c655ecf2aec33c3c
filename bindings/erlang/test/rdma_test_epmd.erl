%% Stands in for epmd, for nodes whose names are their ports.
-module(rdma_test_epmd).

-export([start_link/0, register_node/3, listen_port_please/2, address_please/3]).

start_link() -> ignore.

register_node(_, _, _) -> {ok, -1}.

listen_port_please(Name, _) -> {ok, list_to_integer(atom_to_list(Name))}.

address_please(Name, _, _) -> {ok, {127, 0, 0, 1}, list_to_integer(Name), 6}.
