%% The ways to start a node, and clusters that mix the carrier with stock nodes.
-module(rdma_node_SUITE).
-compile([export_all, nowarn_export_all]).

-include_lib("stdlib/include/assert.hrl").

-import(rdma_test, [start_node/1, carrier/0, eventually/1, unique_name/0]).

suite() -> [{timetrap, {minutes, 2}}].

all() ->
    [
        mixed_cluster, short_names, ipv6, without_epmd, own_epmd_module, hidden, remote_shell,
        environment, stock_policy, strangers, wrong_cookie, idle_then_stopped, refusals, sockets_without_carrier,
        options_for_new_links, ticktime_transition, closed_standard_input
    ].

init_per_testcase(_, Config) -> Config.

end_per_testcase(_, _) ->
    {links, Links} = process_info(self(), links),
    [peer:stop(Pid) || Pid <- Links, is_pid(Pid), proc_lib:translate_initial_call(Pid) =:= {peer, init, 1}].

carrier_node() -> carrier_node([]).
carrier_node(Arguments) -> start_node(#{args => carrier() ++ Arguments}).

on({Peer, _}, Module, Function, Arguments) -> peer:call(Peer, Module, Function, Arguments, 60000).
on(Node, Function) -> on(Node, erlang, apply, [Function, []]).

connects(From, {_, To}) -> on(From, net_kernel, connect_node, [To]).

part({_, Near} = From, {_, Far} = To) ->
    on(From, erlang, disconnect_node, [Far]),
    eventually(fun() -> not lists:member(Near, on(To, erlang, nodes, [connected])) end).

assert_link(From, {_, Far} = To, Transport) ->
    ?assert(connects(From, To)),
    ?assertEqual({ok, Transport}, on(From, rdma_dist, transport, [Far])),
    Echo = fun(Bytes) -> erpc:call(Far, binary, copy, [Bytes]) =:= Bytes end,
    ?assert(on(From, fun() -> Echo(rdma_test:payload(300000)) end)).

assert_both_ways(One, Other, Transport) ->
    assert_link(One, Other, Transport),
    part(One, Other),
    assert_link(Other, One, Transport),
    part(Other, One).

%% Keeps what a node logs from now on, for `logged'.
record_log(Node) ->
    on(Node, fun() ->
        logger:remove_handler(default),
        logger:add_handler(?MODULE, ?MODULE, #{})
    end).

log(Event, _) ->
    Line = unicode:characters_to_list(logger_formatter:format(Event, #{})),
    persistent_term:put(?MODULE, persistent_term:get(?MODULE, "") ++ Line).

logged(Node) -> on(Node, persistent_term, get, [?MODULE, ""]).

has(Text, Part) -> string:find(Text, Part) =/= nomatch.

mixed_cluster(_) ->
    [One, Two, {_, Old} = Stock] = Nodes = [carrier_node(), carrier_node(), start_node(#{})],
    [record_log(Node) || Node <- Nodes],
    assert_both_ways(One, Stock, inet_tcp),
    assert_link(One, Two, shm),
    assert_link(Stock, Two, inet_tcp),
    eventually(fun() -> on(One, rdma_dist, transport, [Old]) =:= {ok, inet_tcp} end),
    ?assertEqual(["", "", ""], [logged(Node) || Node <- Nodes]),
    ok = on(One, net_kernel, setopts, [Old, [{nodelay, false}]]),
    ?assertEqual({ok, [{nodelay, false}]}, on(One, net_kernel, getopts, [Old, [nodelay]])),
    ?assert(on(One, fun() -> is_port(rdma_link_SUITE:monitored_port(Old)) end)).

options_for_new_links(_) ->
    [{_, Near} = One, {_, Far} = Two] = Nodes = [carrier_node(), carrier_node()],
    Options = [{nodelay, false}, {high_watermark, 500000}],
    [ok = on(Node, net_kernel, setopts, [new, [{priority, 1} | Options]]) || Node <- Nodes],
    assert_link(One, Two, shm),
    ?assertEqual({ok, Options}, on(One, net_kernel, getopts, [Far, [nodelay, high_watermark]])),
    ?assertEqual({ok, Options}, on(Two, net_kernel, getopts, [Near, [nodelay, high_watermark]])).

ticktime_transition(_) ->
    [One, {_, Far} = Two] = [carrier_node(), carrier_node()],
    assert_link(One, Two, shm),
    Keepalive = fun(Node, Peer) -> on(Node, rdma_link_SUITE, keepalive, [Peer]) end,
    change_initiated = on(One, net_kernel, set_net_ticktime, [40, 1000]),
    change_initiated = on(Two, net_kernel, set_net_ticktime, [80, 1000]),
    eventually(fun() -> Keepalive(Two, element(2, One)) =:= 80000 end),
    ?assertEqual(60000, Keepalive(One, Far)).

short_names(_) ->
    [One, Two] = [start_node(#{args => carrier(), host => "localhost", longnames => false}) || _ <- [1, 2]],
    assert_both_ways(One, Two, shm),
    record_log(One),
    ?assertNot(connects(One, {none, 'long@127.0.0.1'})),
    ?assert(has(logged(One), "uses short names")).

ipv6(_) ->
    [One, Two, Stock] = [
        start_node(#{args => ["-proto_dist", Carrier], host => "::1"})
     || Carrier <- ["rdma", "rdma", "inet6_tcp"]
    ],
    assert_both_ways(One, Two, shm),
    assert_both_ways(One, Stock, inet_tcp),
    assert_both_ways(Two, carrier_node(), shm),
    Knock = fun(Node) -> gen_tcp:connect({0, 0, 0, 0, 0, 0, 0, 1}, registered_port(Node), []) end,
    ?assertMatch({ok, _}, Knock(carrier_node(["-rdma_dist", "family", "inet6"]))),
    ?assertEqual({error, econnrefused}, Knock(carrier_node())).

without_epmd(_) ->
    Port = integer_to_list(rdma_test:free_port()),
    Common = ["-erl_epmd_port", Port, "-kernel", "inet_dist_use_interface"],
    NoEpmd = [{"ERL_EPMD_PORT", integer_to_list(rdma_test:free_port())}],
    [One, Two, Stock] = [
        start_node(#{
            host => "127.0.0." ++ Last,
            env => NoEpmd,
            args => Carrier ++ Common ++ ["{127,0,0," ++ Last ++ "}"]
        })
     || {Last, Carrier} <- [{"1", carrier()}, {"2", carrier()}, {"3", []}]
    ],
    assert_both_ways(One, Two, shm),
    assert_both_ways(One, Stock, inet_tcp).

own_epmd_module(_) ->
    Arguments = ["-epmd_module", "rdma_test_epmd" | carrier()],
    [One, Two] = [
        start_node(#{name => integer_to_list(rdma_test:free_port()), args => Arguments})
     || _ <- [1, 2]
    ],
    assert_both_ways(One, Two, shm).

hidden(_) ->
    Server = carrier_node(),
    Visitors = [carrier_node(["-hidden"]), carrier_node(["-dist_listen", "false"])],
    [assert_link(Visitor, Server, shm) || Visitor <- Visitors],
    ?assertEqual([], on(Server, erlang, nodes, [])),
    [?assertEqual({ok, shm}, on(Server, rdma_dist, transport, [Name])) || {_, Name} <- Visitors].

%% The shell's node has a dynamic name. A remote shell needs a terminal, which `script' gives it.
remote_shell(_) ->
    {_, Name} = Server = carrier_node(),
    [
        begin
            Command = erl(Carrier ++ ["-name", "undefined@127.0.0.1", "-remsh", atom_to_list(Name)]),
            Shell = launch(["script", "-qec", string:join(Command, " "), "/dev/null"]),
            await_output(Shell, "1> ", ""),
            port_command(Shell, "persistent_term:put(seen, maps:values(rdma_dist:links())).\n"),
            eventually(fun() -> on(Server, persistent_term, get, [seen, []]) =/= [] end),
            ?assertMatch([#{transport := Transport}], on(Server, persistent_term, get, [seen])),
            [Visitor] = on(Server, erlang, nodes, [hidden]),
            on(Server, erpc, cast, [Visitor, erlang, halt, []]),
            eventually(fun() -> on(Server, erlang, nodes, [hidden]) =:= [] end),
            on(Server, persistent_term, erase, [seen])
        end
     || {Carrier, Transport} <- [{carrier(), shm}, {[], inet_tcp}]
    ].

erl(Arguments) ->
    Ebin = filename:dirname(code:which(rdma)),
    ["erl", "-pa", Ebin, "-start_epmd", "false", "-setcookie", rdma_test:cookie() | Arguments].

launch([Program | Arguments]) ->
    Environment = [{"TERM", "xterm"}, {"ERL_CRASH_DUMP_SECONDS", "0"}],
    Options = [{args, Arguments}, {env, Environment}, exit_status, stderr_to_stdout],
    open_port({spawn_executable, os:find_executable(Program)}, Options).

await_output(Program, Wanted, Seen) ->
    has(Seen, Wanted) orelse
        receive
            {Program, {data, More}} -> await_output(Program, Wanted, Seen ++ More);
            {Program, {exit_status, _}} -> error({ended, Seen})
        end.

outcome(Program, Seen) ->
    receive
        {Program, {data, More}} -> outcome(Program, Seen ++ More);
        {Program, {exit_status, Status}} -> {Status, Seen}
    end.

environment(_) ->
    Port = rdma_test:free_port(),
    Range = ["-kernel", "inet_dist_listen_min", integer_to_list(Port), "check_ip", "true"],
    {_, Name} = Narrow = carrier_node(["-rdma_dist", "transport", "tcp", "window", "65536" | Range]),
    ?assertEqual(Port, registered_port(Narrow)),
    Other = carrier_node(["-kernel", "net_ticktime", "33"]),
    assert_link(Other, Narrow, tcp),
    ?assertMatch(#{Name := #{send_window := 65536, keepalive := 33000}}, on(Other, rdma_dist, links, [])),
    part(Other, Narrow),
    [record_log(Node) || Node <- [Other, Narrow]],
    ok = on(Other, application, set_env, [rdma_dist, transport, shm]),
    ?assertNot(connects(Other, Narrow)),
    ?assert(has(logged(Other), "no link with " ++ atom_to_list(Name))).

registered_port({_, Node}) ->
    [Name, _] = string:split(atom_to_list(Node), "@"),
    {port, Port, _} = erl_epmd:port_please(Name, {127, 0, 0, 1}),
    Port.

stock_policy(_) ->
    {_, Name} = Strict = carrier_node(["-rdma_dist", "stock_nodes", "refuse"]),
    Stock = start_node(#{}),
    record_log(Strict),
    ?assertNot(connects(Stock, Strict)),
    ?assertNot(connects(Strict, Stock)),
    ?assert(has(logged(Strict), "stock_nodes is set to refuse")),
    Other = carrier_node(),
    assert_both_ways(Other, Strict, shm),
    ok = on(Strict, application, unset_env, [rdma_dist, stock_nodes]),
    ok = on(Other, application, set_env, [rdma_dist, known_stock, [Name]]),
    assert_link(Other, Strict, inet_tcp).

strangers(_) ->
    Server = carrier_node(),
    record_log(Server),
    Visit = fun(Bytes) ->
        {ok, Tcp} = gen_tcp:connect({127, 0, 0, 1}, registered_port(Server), [{active, false}]),
        ok = gen_tcp:send(Tcp, Bytes),
        Tcp
    end,
    Greeting = <<6:16, "hawser">>,
    _Held = [Visit(Bytes) || Bytes <- ["", "GET / HTTP/1.0\r\n\r\n", Greeting, <<0:16>>, <<3:16, "abc">>]],
    Tcp = Visit(Greeting),
    {ok, _} = gen_tcp:recv(Tcp, byte_size(Greeting)),
    {ok, Socket} = rdma_port:adopt(Tcp, client, #{}),
    ok = rdma:send(Socket, [$N, rdma_test:payload(70000)]),
    ?assertEqual({error, closed}, rdma:recv(Socket, 5000)),
    assert_link(carrier_node(), Server, shm).

wrong_cookie(_) ->
    [One, Two] = Nodes = [carrier_node(), carrier_node()],
    [record_log(Node) || Node <- Nodes],
    on(One, erlang, set_cookie, [another]),
    ?assertNot(connects(One, Two)),
    ?assertEqual(#{}, on(Two, rdma_dist, links, [])).

%% With a single scheduler, so that a send that blocked it would stop everything.
idle_then_stopped(_) ->
    Ticks = ["+S", "1", "-kernel", "net_ticktime", "2"],
    [One, {_, Far} = Two] = [carrier_node(Ticks), carrier_node(Ticks)],
    record_log(One),
    assert_link(One, Two, shm),
    Process = on(Two, os, getpid, []),
    ?assertEqual(still_up, on(One, fun() -> idle_for(3000, Far) end)),
    os:cmd("kill -STOP " ++ Process),
    try on(One, fun() -> flood_until_down(Far) end) of
        {Reason, Growth} ->
            ?assertEqual([{nodedown_reason, net_tick_timeout}], Reason),
            ?assert(Growth < 10000000, Growth)
    after
        os:cmd("kill -CONT " ++ Process)
    end,
    eventually(fun() -> connects(One, Two) end).

idle_for(Time, Far) ->
    monitor_node(Far, true),
    receive
        {nodedown, Far} -> down
    after Time -> still_up
    end.

flood_until_down(Far) ->
    ok = net_kernel:monitor_nodes(true, [nodedown_reason]),
    Before = erlang:memory(total),
    Flood = fun Loop() ->
        erlang:send({nobody, Far}, rdma_test:payload(50000), [noconnect]) =:= ok andalso Loop()
    end,
    [spawn(Flood) || _ <- lists:seq(1, 10)],
    Watch = fun Loop(Growth) ->
        receive
            {nodedown, Far, Reason} -> {Reason, Growth}
        after 50 -> Loop(max(Growth, erlang:memory(total) - Before))
        end
    end,
    Watch(0).

refusals(_) ->
    [
        begin
            Name = unique_name() ++ "@127.0.0.1",
            Program = launch(erl(["-noinput", "-name", Name, "-eval", "halt()." | carrier() ++ Arguments])),
            {Status, Output} = outcome(Program, ""),
            ?assert(Status =/= 0 andalso has(Output, Words), {Arguments, Status, Output})
        end
     || {Arguments, Words} <- [
            {["-ssl_dist_optfile", "tls.conf"], "does not encrypt"},
            {["-ssl_dist_opt", "server_verify", "verify_peer", "-dist_listen", "false"], "does not encrypt"},
            {["inet_tls"], "does not encrypt"},
            {["-rdma_dist", "transport", "udp"], "{transport,udp}"},
            {["-rdma_dist", "windoe", "1"], "{windoe,1}"}
        ]
    ].

%% The driver's copy of a socket that it adopts must not take the free number.
closed_standard_input(_) ->
    Folder = filename:dirname(code:which(?MODULE)),
    Program = launch(erl(["-noinput", "-pa", Folder, "-s", ?MODULE_STRING, "adopt_without_input"])),
    ?assertEqual({0, "elsewhere"}, outcome(Program, "")).

adopt_without_input() ->
    ok = rdma_port:load(),
    {ok, Silent} = gen_tcp:listen(0, [{ip, loopback}]),
    {ok, Port} = inet:port(Silent),
    {ok, Tcp} = gen_tcp:connect({127, 0, 0, 1}, Port, [{active, false}]),
    {ok, Descriptor} = inet:getfd(Tcp),
    Target = fun(Number) -> file:read_link("/proc/self/fd/" ++ integer_to_list(Number)) end,
    {ok, Socket} = Target(Descriptor),
    {ok, Input} = prim_file:file_desc_to_ref(0, [read]),
    ok = prim_file:close(Input),
    {error, enoent} = Target(0),
    {ok, _} = rdma_port:open(adopt, {client, Descriptor}, #{}),
    io:put_chars(["elsewhere" || Target(0) =/= {ok, Socket}]),
    halt().

%% The sender halts with most of its packet still queued.
sockets_without_carrier(_) ->
    {Listener, Port} = rdma_test:listener([binary]),
    Script = io_lib:format(
        "{ok, S} = rdma:connect(localhost, ~b), ok = rdma:send(S, <<7:80000000>>),"
        "io:put_chars(\"sent\"), halt().",
        [Port]
    ),
    Program = launch(erl(["-noshell", "-eval", lists:flatten(Script)])),
    await_output(Program, "sent", ""),
    {ok, Socket} = rdma:accept(Listener),
    rdma_test:assert_transport(Socket),
    ?assert([{ok, <<7:80000000>>}, {error, closed}] =:= [rdma:recv(Socket), rdma:recv(Socket)]),
    ?assertEqual({0, ""}, outcome(Program, "")).
