%% @private The node's registered TCP port and the way to its peers', under Kernel's usual settings.
-module(rdma_dist_tcp).

-export([listen/2, locate/3, families/0, connect/1, options/1, admits/1, family/1]).
-export_type([address/0]).

-type address() :: {inet:ip_address(), inet:port_number()}.

-define(HANDSHAKE_OPTIONS, [list, {active, false}, {packet, 2}, {nodelay, true}]).

-spec listen(atom(), string()) -> {ok, gen_tcp:socket(), Creation :: integer()} | {error, term()}.
listen(Name, Host) ->
    Interface = [{ip, Ip} || {ok, Ip} <- [application:get_env(kernel, inet_dist_use_interface)]],
    Given = options(server) ++ Interface,
    Family = listening_family(Host, proplists:get_value(ip, lists:reverse(Given))),
    Options = [{inet_backend, inet}, Family, {reuseaddr, true}, {backlog, 128} | Given] ++ ?HANDSHAKE_OPTIONS,
    case listen_within(port_range(Name, Host), Options) of
        {ok, Socket} -> register_port(Name, Socket, Family);
        Failure -> Failure
    end.

%% A node opens no IPv6 port unasked, as its firewall may not cover one. The host name cannot be looked up
%% here: at boot, the resolver would wait for the supervisor that is starting us.
listening_family(_, Ip) when is_tuple(Ip) ->
    family(Ip);
listening_family(Host, _) ->
    case {rdma_dist_config:family(), inet:parse_ipv6strict_address(Host)} of
        {auto, {ok, _}} -> inet6;
        {auto, _} -> inet;
        {Family, _} -> Family
    end.

port_range(Name, Host) ->
    case ask_epmd(listen_port_please, [Name, Host]) of
        {ok, 0} ->
            First = kernel_env(inet_dist_listen_min, 0),
            {First, kernel_env(inet_dist_listen_max, First)};
        {ok, Port} ->
            {Port, Port}
    end.

listen_within({Port, Last}, Options) ->
    case gen_tcp:listen(Port, Options) of
        {error, eaddrinuse} when Port < Last -> listen_within({Port + 1, Last}, Options);
        Result -> Result
    end.

register_port(Name, Socket, Family) ->
    {ok, Port} = inet:port(Socket),
    Driver = maps:get(Family, #{inet => inet_tcp, inet6 => inet6_tcp}),
    case (net_kernel:epmd_module()):register_node(Name, Port, Driver) of
        {ok, Creation} ->
            {ok, Socket, Creation};
        Failure ->
            gen_tcp:close(Socket),
            Failure
    end.

%% In the order in which a peer is looked for.
-spec families() -> [inet | inet6, ...].
families() ->
    case rdma_dist_config:family() of
        auto -> [inet, inet6];
        Family -> [Family]
    end.

-spec locate(string(), string(), inet | inet6) -> {ok, address(), Version :: integer()} | error.
locate(Name, Host, Family) ->
    case ask_epmd(address_please, [Name, Host, Family]) of
        {ok, Ip, Port, Version} ->
            {ok, {Ip, Port}, Version};
        {ok, Ip} ->
            case (net_kernel:epmd_module()):port_please(Name, Ip) of
                {port, Port, Version} -> {ok, {Ip, Port}, Version};
                _ -> error
            end;
        _ ->
            error
    end.

-spec connect(address()) -> {ok, gen_tcp:socket()} | {error, term()}.
connect({Ip, Port}) ->
    gen_tcp:connect(Ip, Port, [{inet_backend, inet}, family(Ip) | options(client)] ++ ?HANDSHAKE_OPTIONS).

%% Kernel's socket options for one end of a link, which `net_kernel:setopts(new, ...)' adds to.
-spec options(client | server) -> list().
options(client) -> kernel_env(inet_dist_connect_options, []);
options(server) -> kernel_env(inet_dist_listen_options, []).

%% With Kernel's `check_ip', only peers on one of this host's networks.
-spec admits(inet:ip_address()) -> boolean().
admits(Peer) ->
    kernel_env(check_ip, false) =/= true orelse
        begin
            {ok, Interfaces} = inet:getifaddrs(),
            lists:any(fun({_, Properties}) -> is_neighbour(Peer, Properties) end, Interfaces)
        end.

is_neighbour(Peer, [{addr, Own}, {netmask, Mask} | Rest]) when tuple_size(Own) =:= tuple_size(Peer) ->
    Parts = lists:zip3(tuple_to_list(Peer), tuple_to_list(Own), tuple_to_list(Mask)),
    lists:all(fun({A, B, Bits}) -> (A bxor B) band Bits =:= 0 end, Parts) orelse is_neighbour(Peer, Rest);
is_neighbour(Peer, [_ | Rest]) ->
    is_neighbour(Peer, Rest);
is_neighbour(_, []) ->
    false.

-spec family(inet:ip_address()) -> inet | inet6.
family(Ip) when tuple_size(Ip) =:= 4 -> inet;
family(Ip) when tuple_size(Ip) =:= 8 -> inet6.

%% An epmd module may leave these functions out.
ask_epmd(Function, Arguments) ->
    Module = net_kernel:epmd_module(),
    _ = code:ensure_loaded(Module),
    case erlang:function_exported(Module, Function, length(Arguments)) of
        true -> apply(Module, Function, Arguments);
        false -> apply(erl_epmd, Function, Arguments)
    end.

kernel_env(Name, Default) -> application:get_env(kernel, Name, Default).
