%% @doc The distribution carrier that `-proto_dist rdma' selects.
-module(rdma_dist).

-export([transport/1, links/0]).
%% What net_kernel calls.
-export([listen/1, listen/2, address/0, accept/1, accept_connection/5, setup/5, select/1, close/1]).
-export([childspecs/0, setopts/2, getopts/2]).
%% Started by name.
-export([check/0, acceptor/3, answer/6, dial/6]).
-export_type([transport/0, link/0]).

-include_lib("kernel/include/dist_util.hrl").
-include_lib("kernel/include/net_address.hrl").

%% `tcp' is Hawser's own use of TCP, and `inet_tcp' is a stock link.
-type transport() :: rdma:transport() | inet_tcp.
-type link() :: rdma:info() | #{transport := inet_tcp}.

%% @doc What carries the link to a node, hidden or not.
-spec transport(node()) -> {ok, transport()} | {error, not_connected}.
transport(Node) ->
    case link_of(proplists:get_value(Node, erlang:system_info(dist_ctrl))) of
        {ok, #{transport := Transport}} -> {ok, Transport};
        _ -> {error, not_connected}
    end.

%% @doc Every link. Its `path' says why it got no faster transport.
-spec links() -> #{node() => link()}.
links() ->
    Controllers = erlang:system_info(dist_ctrl),
    maps:from_list([{Node, Link} || {Node, Port} <- Controllers, {ok, Link} <- [link_of(Port)]]).

link_of(Controller) ->
    %% Both kinds of port bear this name, and only a stock one is registered with inet.
    case is_port(Controller) andalso {erlang:port_info(Controller, name), inet_db:lookup_socket(Controller)} of
        {{name, "tcp_inet"}, {ok, Module}} when Module =/= undefined -> {ok, #{transport => inet_tcp}};
        {{name, "tcp_inet"}, _} -> rdma:info(Controller);
        _ -> error
    end.

%% The check runs ahead of net_kernel. A refusal in `listen' would not stop a node that has a second carrier,
%% and would not be made on a node that only dials.
-spec childspecs() -> {ok, [supervisor:child_spec()]}.
childspecs() -> {ok, [#{id => ?MODULE, start => {?MODULE, check, []}, restart => temporary}]}.

-spec check() -> ignore | {error, string()}.
check() ->
    case rdma_dist_config:check() of
        ok -> ignore;
        {error, Sentence} -> refuse(Sentence, lists:keymember(kernel, 1, application:which_applications()))
    end.

refuse(Sentence, _Booted = true) ->
    {error, Sentence};
refuse(Sentence, false) ->
    %% An error would bury the sentence under Kernel's crash reports.
    erlang:display({?MODULE, Sentence}),
    halt(1).

-spec listen(atom()) -> {ok, {gen_tcp:socket(), #net_address{}, integer()}} | {error, term()}.
listen(Name) ->
    {ok, Host} = inet:gethostname(),
    listen(Name, Host).

-spec listen(atom(), string()) -> {ok, {gen_tcp:socket(), #net_address{}, integer()}} | {error, term()}.
listen(Name, Host) ->
    case rdma_dist_tcp:listen(Name, Host) of
        {ok, Listener, Creation} ->
            {ok, Address} = inet:sockname(Listener),
            {ok, {Listener, net_address(Address, Host), Creation}};
        Failure ->
            Failure
    end.

%% In place of `listen' on a node that only dials.
-spec address() -> #net_address{}.
address() ->
    {ok, Host} = inet:gethostname(),
    #net_address{host = Host, protocol = tcp, family = hd(rdma_dist_tcp:families())}.

net_address({Ip, _} = Address, Host) ->
    #net_address{address = Address, host = Host, protocol = tcp, family = rdma_dist_tcp:family(Ip)}.

-spec close(gen_tcp:socket()) -> ok.
close(Listener) -> gen_tcp:close(Listener).

-spec setopts(gen_tcp:socket(), list()) -> ok | {error, term()}.
setopts(Listener, Options) -> rdma_dist_link:setopts(Listener, Options).

-spec getopts(gen_tcp:socket(), list()) -> {ok, list()} | {error, term()}.
getopts(Listener, Names) -> rdma_dist_link:getopts(Listener, Names).

-spec select(node()) -> boolean().
select(Node) -> element(1, dist_util:split_node(Node)) =:= node.

-spec accept(gen_tcp:socket()) -> pid().
accept(Listener) ->
    {ok, {Ip, _}} = inet:sockname(Listener),
    spawn_opt(?MODULE, acceptor, [self(), Listener, rdma_dist_tcp:family(Ip)], [link, {priority, max}]).

%% Reads nothing itself, so that a silent client holds up nobody.
-spec acceptor(pid(), gen_tcp:socket(), inet | inet6) -> no_return().
acceptor(Kernel, Listener, Family) ->
    case gen_tcp:accept(Listener) of
        {ok, Tcp} ->
            Kernel ! {accept, self(), Tcp, Family, tcp},
            receive
                {Kernel, controller, Owner} ->
                    _ = gen_tcp:controlling_process(Tcp, Owner),
                    Owner ! {self(), controller};
                {Kernel, unsupported_protocol} ->
                    exit(unsupported_protocol)
            end,
            ?MODULE:acceptor(Kernel, Listener, Family);
        Failure ->
            exit(Failure)
    end.

-spec accept_connection(pid(), gen_tcp:socket(), node(), [node()], pos_integer()) -> pid().
accept_connection(Acceptor, Tcp, Self, Allowed, SetupTime) ->
    spawn_link_owner(answer, [self(), Acceptor, Tcp, Self, Allowed, SetupTime]).

-spec setup(node(), normal | hidden, node(), longnames | shortnames, pos_integer()) -> pid().
setup(Node, Type, Self, Naming, SetupTime) ->
    spawn_link_owner(dial, [self(), Node, Type, Self, Naming, SetupTime]).

spawn_link_owner(Function, Arguments) ->
    spawn_opt(?MODULE, Function, Arguments, dist_util:net_ticker_spawn_options()).

-spec answer(pid(), pid(), gen_tcp:socket(), node(), [node()], pos_integer()) -> no_return().
answer(Kernel, Acceptor, Tcp, Self, Allowed, SetupTime) ->
    receive
        {Acceptor, controller} -> ok
    end,
    Timer = dist_util:start_timer(SetupTime),
    {Ip, _} = Address = peer_address(Tcp),
    Answer =
        case rdma_dist_tcp:admits(Ip) of
            true -> rdma_dist_link:answer(Tcp, SetupTime);
            false -> {error, "check_ip is set, and that address is on none of this host's networks"}
        end,
    case Answer of
        {ok, Link} ->
            dist_util:reset_timer(Timer),
            dist_util:handshake_other_started(
                (with_basics(Link, Kernel, Self, Timer, Address))#hs_data{allowed = Allowed}
            );
        {error, Why} ->
            report(["a node at ", inet:ntoa(Ip)], Why),
            ?shutdown(no_node)
    end.

peer_address(Tcp) ->
    case inet:peername(Tcp) of
        {ok, {{0, 0, 0, 0, 0, 16#FFFF, _, _} = Ip, Port}} -> {inet:ipv4_mapped_ipv6_address(Ip), Port};
        {ok, Address} -> Address;
        {error, _} -> ?shutdown(no_node)
    end.

-spec dial(pid(), node(), normal | hidden, node(), longnames | shortnames, pos_integer()) -> no_return().
dial(Kernel, Node, Type, Self, Naming, SetupTime) ->
    Timer = dist_util:start_timer(SetupTime),
    {node, Name, Host} = dist_util:split_node(Node),
    Reached =
        case {Naming, lists:member($., Host), lists:member($:, Host)} of
            {longnames, false, false} -> {error, "this node uses long names, and that host name is short"};
            {shortnames, true, _} -> {error, "this node uses short names, and that host name is long"};
            _ -> reach(Node, Name, Host, rdma_dist_tcp:families(), Timer, SetupTime)
        end,
    case Reached of
        {ok, Link, Address, Version} ->
            dist_util:handshake_we_started((with_basics(Link, Kernel, Self, Timer, Address))#hs_data{
                other_node = Node, other_version = Version, request_type = Type
            });
        {error, Why} ->
            report(atom_to_list(Node), Why),
            ?shutdown(Node)
    end.

reach(_, _, _, [], _, _) ->
    {error, unreachable};
reach(Node, Name, Host, [Family | Others], Timer, SetupTime) ->
    Next = fun() -> reach(Node, Name, Host, Others, Timer, SetupTime) end,
    case rdma_dist_tcp:locate(Name, Host, Family) of
        {ok, Address, Version} ->
            dist_util:reset_timer(Timer),
            case rdma_dist_link:dial(Node, Address, Timer, SetupTime) of
                {ok, Link} -> {ok, Link, Address, Version};
                {error, unreachable} -> Next();
                Failure -> Failure
            end;
        error ->
            Next()
    end.

with_basics(Link, Kernel, Self, Timer, Address) ->
    Describe = fun(_, Node) ->
        case dist_util:split_node(Node) of
            {node, _, Host} -> net_address(Address, Host);
            _ -> ?shutdown(no_node)
        end
    end,
    Link#hs_data{kernel_pid = Kernel, this_node = Self, timer = Timer, this_flags = 0, f_address = Describe}.

report(_, unreachable) -> ok;
report(Peer, Sentence) -> logger:error("rdma_dist: no link with ~ts: ~ts", [Peer, Sentence]).
