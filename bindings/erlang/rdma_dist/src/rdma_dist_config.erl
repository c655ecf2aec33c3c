%% @private The carrier's settings. They are read anew for each link, so a change holds for later links.
-module(rdma_dist_config).

-export([check/0, link_options/1, keepalive/1, family/0, allows_stock/0, known_stock/1]).

%% Whether the node may start with this carrier.
-spec check() -> ok | {error, Sentence :: string()}.
check() ->
    %% Distribution starts before any application but Kernel, and only a loaded one has an environment.
    _ = application:load(rdma_dist),
    case {asks_for_tls(), faults()} of
        {true, _} ->
            {error,
                "this node has TLS distribution options, but -proto_dist rdma does not encrypt; "
                "use one or the other"};
        {false, [Fault | _]} ->
            {error, lists:flatten(io_lib:format("bad option in the environment of rdma_dist: ~0p", [Fault]))};
        {false, []} ->
            case rdma_port:load() of
                ok -> ok;
                {error, _, Sentence} -> {error, unicode:characters_to_list(Sentence)}
            end
    end.

asks_for_tls() ->
    lists:any(
        fun
            ({Flag, _}) when Flag =:= ssl_dist_opt; Flag =:= ssl_dist_optfile -> true;
            ({proto_dist, Carriers}) -> lists:any(fun(Name) -> lists:suffix("_tls", Name) end, Carriers);
            (_) -> false
        end,
        init:get_arguments()
    ).

faults() -> [Option || Option <- application:get_all_env(rdma_dist), not is_valid(Option)].

is_valid({family, Family}) -> lists:member(Family, [auto, inet, inet6]);
is_valid({stock_nodes, Policy}) -> lists:member(Policy, [allow, refuse]);
is_valid({known_stock, Nodes}) -> is_list(Nodes) andalso lists:all(fun is_atom/1, Nodes);
is_valid({included_applications, _}) -> true;
is_valid(Option) -> element(1, rdma_options:parse([Option], rdma_options:tuning())) =:= ok.

-spec link_options(SetupTime :: pos_integer()) -> {ok, rdma_options:options()} | {bad_option, term()}.
link_options(SetupTime) ->
    Tuning = rdma_options:tuning(),
    Given = [Option || {Name, _} = Option <- application:get_all_env(rdma_dist), lists:member(Name, Tuning)],
    case rdma_options:parse(Given, Tuning) of
        {ok, Options} ->
            {ok, Options#{
                keepalive => keepalive(0),
                %% Ends before the setup timer does, which would not say why.
                connect_timeout => max(1, SetupTime * 9 div 10),
                max_message => 1 bsl 60,
                %% Monitoring tools, prometheus.erl among them, find a link's port by this name.
                port_name => <<"tcp_inet">>
            }};
        Fault ->
            Fault
    end.

%% The tick time. As in net_kernel, a longer one holds at once, and a shorter one after the transition period.
-spec keepalive(Present :: non_neg_integer()) -> Milliseconds :: pos_integer().
keepalive(Present) ->
    case net_kernel:get_net_ticktime() of
        {ongoing_change_to, Seconds} -> max(Present, 1000 * max(1, Seconds));
        Seconds when is_integer(Seconds) -> 1000 * max(1, Seconds);
        ignored -> exit(shutdown)
    end.

-spec family() -> auto | inet | inet6.
family() -> application:get_env(rdma_dist, family, auto).

-spec allows_stock() -> boolean().
allows_stock() -> application:get_env(rdma_dist, stock_nodes, allow) =:= allow.

-spec known_stock(node()) -> boolean().
known_stock(Node) -> lists:member(Node, application:get_env(rdma_dist, known_stock, [])).
