%% One link, from this node to a far one: the node that RDMA_TEST_FAR names, or else one on this host.
-module(rdma_link_SUITE).
-compile([export_all, nowarn_export_all]).

-include_lib("stdlib/include/assert.hrl").
-include_lib("kernel/include/net_address.hrl").

-import(rdma_test, [payload/1, eventually/1, scaled/2, next_message/0, in_process/1, result_of/1]).

suite() -> [{timetrap, {minutes, 3}}].

%% The last one kills the far node.
all() ->
    [
        reports_transport, monitoring, socket_options, order, links_and_monitors, calls, global_names, groups,
        tables, sockets, large_among_small, back_pressure, ticks_under_flood, new_ticktime, reconnects, killed
    ].

init_per_suite(Config) ->
    Host = os:getenv("RDMA_TEST_HOST", "127.0.0.1"),
    Name = list_to_atom(rdma_test:unique_name() ++ "@" ++ Host),
    {ok, _} = net_kernel:start(Name, #{name_domain => longnames}),
    Far =
        case os:getenv("RDMA_TEST_FAR") of
            false -> start_far();
            Given -> list_to_atom(Given)
        end,
    eventually(fun() -> net_kernel:connect_node(Far) end),
    [{far, Far} | Config].

start_far() ->
    {Peer, Far} = rdma_test:start_node(#{args => rdma_test:carrier(), peer_down => continue}),
    unlink(Peer),
    Far.

end_per_suite(_) -> net_kernel:stop().

init_per_testcase(_, Config) ->
    ?assertEqual({ok, rdma_test:transport()}, rdma_dist:transport(far(Config))),
    Config.

end_per_testcase(_, _) -> ok.

far(Config) -> proplists:get_value(far, Config).

reports_transport(Config) ->
    Far = far(Config),
    Transport = rdma_test:transport(),
    ?assertEqual({ok, Transport}, erpc:call(Far, rdma_dist, transport, [node()])),
    ?assertEqual({error, not_connected}, rdma_dist:transport('nobody@127.0.0.1')),
    Keepalive = 1000 * net_kernel:get_net_ticktime(),
    ?assertMatch(#{Far := #{transport := Transport, keepalive := Keepalive, path := _}}, rdma_dist:links()),
    {ok, Info} = net_kernel:node_info(Far),
    ?assert(proplists:get_value(in, Info) > 0 andalso proplists:get_value(out, Info) > 0).

monitoring(Config) ->
    Far = far(Config),
    Port = monitored_port(Far),
    FarPort = erpc:call(Far, ?MODULE, monitored_port, [node()]),
    ?assertEqual(inet:sockname(Port), erpc:call(Far, inet, peername, [FarPort])),
    Figures = fun() ->
        {ok, List} = inet:getstat(Port),
        maps:from_list(List ++ [erlang:port_info(Port, input)])
    end,
    Before = Figures(),
    erpc:call(Far, binary, copy, [payload(100000), 3]),
    After = Figures(),
    [
        ?assertMatch(More when More > 0 andalso More < 50000, map_get(Name, After) - map_get(Name, Before) - Size)
     || {Name, Size} <- [{send_oct, 100000}, {recv_oct, 300000}, {input, 300000}]
    ].

%% RabbitMQ takes the one port that a link's process is linked to. prometheus.erl goes by name and address.
monitored_port(Node) ->
    {ok, Info} = net_kernel:node_info(Node),
    #{owner := Owner, address := #net_address{address = Address}} = maps:from_list(Info),
    {links, Links} = process_info(Owner, links),
    [Port] = lists:filter(fun is_port/1, Links),
    Named = [Each || Each <- erlang:ports(), erlang:port_info(Each, name) =:= {name, "tcp_inet"}],
    ?assertEqual([Port], [Each || Each <- Named, inet:peername(Each) =:= {ok, Address}]),
    ?assertEqual({connected, Owner}, erlang:port_info(Port, connected)),
    Port.

socket_options(Config) ->
    Far = far(Config),
    Get = fun(Names) -> net_kernel:getopts(Far, Names) end,
    Usual = [{nodelay, true}, {high_watermark, 262144}, {low_watermark, 131072}],
    Names = [Name || {Name, _} <- Usual],
    ?assertEqual({ok, Usual}, Get([priority | Names])),
    ?assertEqual(ok, net_kernel:setopts(Far, [{nodelay, false}, {high_watermark, 0}])),
    ?assertEqual({error, enotsup}, net_kernel:setopts(Far, Usual ++ [{linger, {true, 1}} | Usual])),
    ?assertEqual({error, {badopts, [{packet, 2}]}}, net_kernel:setopts(Far, [{packet, 2}])),
    ?assertEqual({error, einval}, net_kernel:setopts(Far, [{nonsense, 1}])),
    ?assertEqual({error, einval}, Get([{raw, 6, 1, 4}])),
    ?assertEqual({ok, [{nodelay, false}, {high_watermark, 0}, {low_watermark, 0}]}, Get(Names)),
    Large = payload(1000000),
    ?assert(Large =:= erpc:call(Far, binary, copy, [Large])),
    ok = net_kernel:setopts(Far, [{sndbuf, 1}, {recbuf, 1}, {buffer, 1}, {keepalive, true} | Usual]),
    ?assertEqual({ok, Usual}, Get(Names)),
    #{Far := #{send_window := Out, receive_window := In}} = rdma_dist:links(),
    ?assertEqual({ok, [{sndbuf, Out}, {recbuf, In}, {keepalive, true}]}, Get([sndbuf, recbuf, keepalive])).

order(Config) ->
    Body = payload(200000),
    Numbers = lists:seq(1, scaled(20000, 500)),
    Size = fun
        (N) when N rem 100 =:= 0 -> (N * 997) rem 200000;
        (N) -> N rem 300
    end,
    %% New atoms keep the atom cache changing, which survives no loss or reordering.
    Message = fun(N) -> {N, list_to_atom(integer_to_list(N rem 3000)), binary:part(Body, 0, Size(N))} end,
    Talk = fun() ->
        Echo = spawn_link(far(Config), ?MODULE, echo, [self(), length(Numbers)]),
        [Echo ! Message(N) || N <- Numbers],
        lists:all(fun(N) -> Message(N) =:= next_message() end, Numbers)
    end,
    ?assertEqual([true, true, true], [result_of(Each) || Each <- [in_process(Talk) || _ <- [1, 2, 3]]]).

echo(_, 0) ->
    ok;
echo(To, Count) ->
    receive
        Message -> To ! Message
    end,
    echo(To, Count - 1).

links_and_monitors(Config) ->
    process_flag(trap_exit, true),
    Reason = {large, payload(200000)},
    Linked = spawn_link(far(Config), erlang, exit, [Reason]),
    ?assert({'EXIT', Linked, Reason} =:= next_message()),
    {Watched, Monitor} = spawn_monitor(far(Config), timer, sleep, [infinity]),
    exit(Watched, kill),
    ?assertEqual({'DOWN', Monitor, process, Watched, killed}, next_message()).

calls(Config) ->
    Far = far(Config),
    ?assertEqual([{ok, node()}, {ok, Far}], erpc:multicall([node(), Far], erlang, node, [])),
    ?assertError({exception, badarith, _}, erpc:call(Far, erlang, '/', [1, 0])),
    ?assertEqual(node(), erpc:call(Far, erpc, call, [node(), erlang, node, []])).

global_names(Config) ->
    ok = global:sync(),
    yes = global:register_name(?MODULE, self()),
    ?assertEqual(self(), erpc:call(far(Config), global, whereis_name, [?MODULE])),
    ?assertEqual(no, erpc:call(far(Config), fun() -> global:register_name(?MODULE, self()) end)).

groups(Config) ->
    Far = far(Config),
    [{ok, {ok, _}}, {ok, {ok, _}}] = erpc:multicall([node(), Far], pg, start, [?MODULE]),
    Member = spawn(Far, timer, sleep, [infinity]),
    ok = erpc:call(Far, pg, join, [?MODULE, crew, Member]),
    eventually(fun() -> pg:get_members(?MODULE, crew) =:= [Member] end),
    exit(Member, kill),
    eventually(fun() -> pg:get_members(?MODULE, crew) =:= [] end).

tables(Config) ->
    Far = far(Config),
    Rows = [{row, N, payload(N)} || N <- lists:seq(1, scaled(1000, 50))],
    [{ok, ok}, {ok, ok}] = erpc:multicall([node(), Far], mnesia, start, []),
    {ok, [Far]} = mnesia:change_config(extra_db_nodes, [Far]),
    {atomic, ok} = mnesia:create_table(row, []),
    [ok = mnesia:dirty_write(Row) || Row <- Rows],
    {atomic, ok} = mnesia:add_table_copy(row, Far, ram_copies),
    {atomic, ok} = mnesia:sync_transaction(fun() -> mnesia:write({row, 0, new}) end),
    ?assert([{row, 0, new} | Rows] =:= lists:sort(erpc:call(Far, ets, tab2list, [row]))),
    [{ok, stopped} = Each || Each <- erpc:multicall([node(), Far], mnesia, stop, [])].

sockets(Config) ->
    [_, Host] = string:split(atom_to_list(node()), "@"),
    {ok, Listener} = rdma:listen(0, [binary, {ip, Host}]),
    {ok, {_, Port}} = rdma:sockname(Listener),
    Sizes = [0, 1, 70000, scaled(20000000, 2000000), 5],
    %% It ends without closing, and with packets still queued.
    spawn_link(far(Config), fun() ->
        {ok, Client} = rdma:connect(Host, Port, [binary, {active, true}]),
        [ok = rdma:send(Client, Packet) || {_, {data, Packet}} <- [next_message() || _ <- Sizes]]
    end),
    {ok, Server} = rdma:accept(Listener),
    rdma_test:assert_transport(Server),
    [ok = rdma:send(Server, payload(Size)) || Size <- Sizes],
    [?assert({ok, payload(Size)} =:= rdma:recv(Server), Size) || Size <- Sizes],
    ?assertEqual({error, closed}, rdma:recv(Server)).

large_among_small(Config) ->
    Far = far(Config),
    Large = payload(scaled(100000000, 10000000)),
    Sink = spawn_link(Far, ?MODULE, echo, [self(), 1]),
    Sender = in_process(fun() -> Sink ! Large, sent end),
    Calls = fun Loop(Count) ->
        Count = erpc:call(Far, erlang, abs, [Count]),
        receive
            Back when is_binary(Back) -> {Count, Back =:= Large}
        after 0 -> Loop(Count + 1)
        end
    end,
    ?assertMatch({Count, true} when Count > 2, Calls(1)),
    result_of(Sender).

back_pressure(Config) ->
    Far = far(Config),
    Packet = payload(10000),
    Sink = spawn_link(Far, ?MODULE, sink, [0]),
    Sent = counters:new(1, []),
    erlang:system_monitor(self(), [busy_dist_port]),
    {_, Port} = lists:keyfind(Far, 1, erlang:system_info(dist_ctrl)),
    Pause = io_lib:format("kill -STOP ~s; sleep ~b; kill -CONT ~s", pause_arguments(Far)),
    {_, Resumed} = spawn_monitor(Far, os, cmd, [lists:flatten(Pause)]),
    Sender = in_process(fun() -> flood(Sink, Packet, Sent) end),
    receive
        {monitor, Sender, busy_dist_port, Port} -> erlang:system_monitor(undefined)
    end,
    Watch = fun Loop(Most) ->
        {queue_size, Queued} = erlang:port_info(Port, queue_size),
        receive
            {'DOWN', Resumed, _, _, normal} -> Most
        after 5 -> Loop(max(Most, Queued))
        end
    end,
    ?assertMatch(Most when Most > 100000 andalso Most < 400000, Watch(0)),
    finish_flood(Sender, Sent).

pause_arguments(Far) ->
    Process = erpc:call(Far, os, getpid, []),
    [Process, scaled(1, 3), Process].

%% One way the link is always full, and the other way there is nothing but ticks.
ticks_under_flood(Config) ->
    Far = far(Config),
    Sink = spawn_link(Far, ?MODULE, sink, [0]),
    Sent = counters:new(1, []),
    Usual = net_kernel:get_net_ticktime(),
    Brief = scaled(4, 10),
    set_ticktime(Far, Brief),
    monitor_node(Far, true),
    Sender = in_process(fun() -> flood(Sink, payload(100000), Sent) end),
    receive
        {nodedown, Far} -> error(nodedown)
    after 1400 * Brief -> finish_flood(Sender, Sent)
    end,
    set_ticktime(Far, Usual).

new_ticktime(Config) ->
    Far = far(Config),
    Usual = net_kernel:get_net_ticktime(),
    Follows = fun(Seconds) ->
        set_ticktime(Far, Seconds),
        eventually(fun() -> keepalive(Far) =:= 1000 * Seconds end),
        eventually(fun() -> erpc:call(Far, ?MODULE, keepalive, [node()]) =:= 1000 * Seconds end)
    end,
    %% With ticks this rare, only the change itself can prompt the link in time.
    lists:foreach(Follows, [4000, 8000, 2000, Usual]).

keepalive(Node) -> map_get(keepalive, map_get(Node, rdma_dist:links())).

set_ticktime(Far, Seconds) ->
    Both = fun(Call, Arguments) -> lists:usort(erpc:multicall([node(), Far], net_kernel, Call, Arguments)) end,
    [{ok, change_initiated}] = Both(set_net_ticktime, [Seconds, 0]),
    eventually(fun() -> Both(get_net_ticktime, []) =:= [{ok, Seconds}] end).

flood(Sink, Packet, Sent) ->
    Sink ! Packet,
    counters:add(Sent, 1, 1),
    receive
        stop ->
            Sink ! {count, self()},
            next_message()
    after 0 -> flood(Sink, Packet, Sent)
    end.

finish_flood(Sender, Sent) ->
    Sender ! stop,
    Arrived = result_of(Sender),
    ?assertEqual(counters:get(Sent, 1), Arrived).

sink(Count) ->
    receive
        {count, From} -> From ! Count;
        _ -> sink(Count + 1)
    end.

%% Each time, both nodes dial at once.
reconnects(Config) ->
    Far = far(Config),
    Near = node(),
    [
        begin
            Test = self(),
            spawn(Far, fun() ->
                monitor_node(Near, true),
                Test ! watching,
                {nodedown, Near} = next_message(),
                eventually(fun() -> net_kernel:connect_node(Near) end),
                Test ! back
            end),
            watching = next_message(),
            true = disconnect_node(Far),
            eventually(fun() -> net_kernel:connect_node(Far) end),
            back = next_message(),
            ?assertEqual({ok, rdma_test:transport()}, rdma_dist:transport(Far))
        end
     || _ <- lists:seq(1, scaled(10, 5))
    ].

killed(Config) ->
    Far = far(Config),
    ok = net_kernel:monitor_nodes(true, [nodedown_reason]),
    Kill = "kill -KILL " ++ erpc:call(Far, os, getpid, []),
    Began = erlang:monotonic_time(millisecond),
    erpc:cast(Far, os, cmd, [Kill]),
    ?assertEqual({nodedown, Far, [{nodedown_reason, connection_closed}]}, next_message()),
    Took = erlang:monotonic_time(millisecond) - Began,
    ?assert(Took < scaled(1000, 5000), Took),
    {comment, io_lib:format("nodedown after ~b ms", [Took])}.
