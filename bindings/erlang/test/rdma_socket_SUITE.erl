%% The module rdma, with both ends in this node.
-module(rdma_socket_SUITE).
-compile([export_all, nowarn_export_all]).

-include_lib("stdlib/include/assert.hrl").

-import(rdma_test, [pair/0, pair/2, listener/1, payload/1, eventually/1, scaled/2, transport/0]).
-import(rdma_test, [next_message/0, no_message/0, in_process/1, result_of/1, waiting/1]).

suite() -> [{timetrap, {minutes, 2}}].

all() ->
    [too_long_for_a_list || not rdma_test:emulated()] ++ [
        lists_by_default, half_closed_peer,
        boundaries, iodata, ticks_and_counts, inet_figures, too_large, many_senders,
        timeout_loses_nothing, one_receiver, dead_receiver, cancel, one_acceptor,
        active, active_once, active_count, inherited_options, new_owner, taken_by_new_owner,
        moved_by_third_process,
        back_pressure, suspended_sender_sees_the_end,
        closing, owner_dies, both_close_with_full_queues, closed_while_delivering, outlives_listener,
        connect_errors, bad_options, every_option, windows, addresses, local_port, no_leaks
    ].

lists_by_default(_) ->
    {Client, Server} = pair([], [{packet, 4}]),
    ok = rdma:send(Client, <<"one">>),
    ok = rdma:send(Client, payload(100000)),
    ?assertEqual({ok, "one"}, rdma:recv(Server)),
    ?assert({ok, binary_to_list(payload(100000))} =:= rdma:recv(Server)),
    ok = rdma:setopts(Server, [binary]),
    ok = rdma:send(Client, "two"),
    ?assertEqual({ok, <<"two">>}, rdma:recv(Server)).

too_long_for_a_list(_) ->
    {Client, Server} = pair([], []),
    Block = payload(1024),
    Count = 128 * 1024 + 1,
    ok = rdma:send(Client, lists:duplicate(Count, Block)),
    ?assertEqual({error, emsgsize}, rdma:recv(Server, 1 bsl 32)),
    ok = rdma:setopts(Server, [{active, true}]),
    ?assertEqual({tcp_error, Server, emsgsize}, next_message()),
    ok = rdma:setopts(Server, [binary]),
    ?assert({ok, binary:copy(Block, Count)} =:= rdma:recv(Server)).

%% `hawser cat' ends its direction at once, and reads only later.
half_closed_peer(_) ->
    {Listener, Number} = listener([binary]),
    Command = io_lib:format("echo ask | HAWSER_WINDOW=64K \"$HAWSER\" cat 127.0.0.1:~b | (sleep 0.5; wc -c)", [Number]),
    Peer = in_process(fun() -> os:cmd(Command) end),
    {ok, Socket} = rdma:accept(Listener),
    rdma_test:assert_transport(Socket),
    ?assertEqual({ok, <<"ask\n">>}, rdma:recv(Socket)),
    Size = 1000000,
    ok = rdma:send(Socket, payload(Size)),
    ?assertEqual({error, closed}, rdma:recv(Socket)),
    ?assertEqual(integer_to_list(Size) ++ "\n", result_of(Peer)),
    eventually(fun() -> erlang:port_info(Socket) =:= undefined end).

boundaries(_) ->
    Around = [Size + Off || Size <- [64, 1024, 4096, 32768, 262144], Off <- [-1, 0, 1]],
    [
        begin
            {Client, Server} = pair([binary | Window], [binary | Window]),
            Sizes = [0, 1, 0, 0] ++ [Size || Size <- Around, Size < Largest] ++ [Largest, 0, 2],
            Sender = in_process(fun() -> [ok = rdma:send(Client, payload(Size)) || Size <- Sizes] end),
            [?assert({ok, payload(Size)} =:= rdma:recv(Server), Size) || Size <- Sizes],
            result_of(Sender)
        end
     || {Window, Largest} <- [{[], scaled(20000000, 1000000)}, {[{window, 1}], scaled(1000000, 50000)}]
    ].

iodata(_) ->
    {Client, Server} = pair(),
    Many = [[N, payload(200 + N), <<>>] || N <- lists:seq(0, 255)],
    Packets = [[], [[], <<>>], [$a, [<<"b">>, "c"] | <<"d">>], Many, [Many, Many, payload(300000), 1]],
    Sender = in_process(fun() -> [ok = rdma:send(Client, Packet) || Packet <- Packets] end),
    [?assert({ok, iolist_to_binary(Packet)} =:= rdma:recv(Server)) || Packet <- Packets],
    result_of(Sender),
    ?assertError(badarg, rdma:send(Client, [256])).

ticks_and_counts(_) ->
    {Client, Server} = pair([], []),
    ?assertEqual({ok, 0, 0, 0}, rdma:getstat(Client)),
    ok = rdma:tick(Client),
    ok = rdma:send(Client, "x"),
    ?assertEqual([{ok, []}, {ok, "x"}], [rdma:recv(Server) || _ <- [1, 2]]),
    ?assertEqual({ok, 0, 2, 0}, rdma:getstat(Client)),
    ?assertEqual({ok, 2, 0, 0}, rdma:getstat(Server)).

inet_figures(_) ->
    {Client, Server} = pair([], [binary, {window, 4096}]),
    [ok = rdma:send(Client, payload(Size)) || Size <- [100, 700, 100]],
    [{ok, _} = rdma:recv(Server) || _ <- [1, 2, 3]],
    Received = [{recv_oct, 900}, {recv_cnt, 3}, {recv_max, 700}, {recv_avg, 300}, {recv_dvi, 166}, {send_oct, 0}],
    ?assertEqual({ok, Received}, inet:getstat(Server, [Name || {Name, _} <- Received])),
    ok = rdma:send(Client, payload(100000)),
    Sent = [{send_oct, 900}, {send_cnt, 3}, {send_max, 700}, {send_avg, 300}, {send_pend, 100000}, {recv_avg, 0}],
    ?assertEqual({ok, Sent}, inet:getstat(Client, [Name || {Name, _} <- Sent])).

too_large(_) ->
    {Client, Server} = pair([], [{max_message, 3}]),
    ?assertEqual({error, emsgsize}, rdma:send(Client, "four")),
    ok = rdma:send(Client, "one"),
    ?assertEqual({ok, "one"}, rdma:recv(Server)).

many_senders(_) ->
    {Client, Server} = pair(),
    Count = scaled(2000, 40),
    Body = payload(70000),
    Packet = fun(Id, N) -> <<Id, N:32, (binary:part(Body, 0, (N * N * 31) rem 70000))/binary>> end,
    Senders = [
        in_process(fun() -> [ok = rdma:send(Client, Packet(Id, N)) || N <- lists:seq(1, Count)] end)
     || Id <- lists:seq(1, 4)
    ],
    Take = fun(_, Last) ->
        {ok, <<Id, _/binary>> = Got} = rdma:recv(Server),
        Due = maps:get(Id, Last, 0) + 1,
        ?assert(Packet(Id, Due) =:= Got),
        Last#{Id => Due}
    end,
    lists:foldl(Take, #{}, lists:seq(1, 4 * Count)),
    [result_of(Sender) || Sender <- Senders].

timeout_loses_nothing(_) ->
    {Client, Server} = pair(),
    ?assertEqual({error, timeout}, rdma:recv(Server, 0)),
    ?assertEqual({error, timeout}, rdma:recv(Server, 20)),
    Packets = [payload(scaled(5000000, 600000)) | [<<N:32>> || N <- lists:seq(1, scaled(3000, 100))]],
    Sender = in_process(fun() -> [ok = rdma:send(Client, Packet) || Packet <- Packets] end),
    [?assert(Packet =:= impatiently(Server)) || Packet <- Packets],
    result_of(Sender),
    no_message().

impatiently(Socket) ->
    case rdma:recv(Socket, 0) of
        {ok, Packet} -> Packet;
        {error, timeout} -> impatiently(Socket)
    end.

one_receiver(_) ->
    {Client, Server} = pair(),
    First = waiting(fun() -> rdma:recv(Server) end),
    ?assertEqual({error, already_receiving}, rdma:recv(Server, 0)),
    ok = rdma:send(Client, "x"),
    ?assertEqual({ok, <<"x">>}, result_of(First)).

dead_receiver(_) ->
    {Client, Server} = pair(),
    First = waiting(fun() -> rdma:recv(Server) end),
    unlink(First),
    exit(First, kill),
    eventually(fun() -> rdma:recv(Server, 0) =:= {error, timeout} end),
    ok = rdma:send(Client, "x"),
    ?assertEqual({ok, <<"x">>}, rdma:recv(Server)).

cancel(_) ->
    {Client, Server} = pair(),
    ok = rdma:cancel(Server),
    Receiver = waiting(fun() -> rdma:recv(Server) end),
    ok = rdma:cancel(Server),
    ?assertEqual({error, canceled}, result_of(Receiver)),
    ok = rdma:send(Client, "x"),
    ?assertEqual({ok, <<"x">>}, rdma:recv(Server)),
    {Listener, _} = listener([]),
    Acceptor = waiting(fun() -> rdma:accept(Listener) end),
    ok = rdma:cancel(Listener),
    ?assertEqual({error, canceled}, result_of(Acceptor)).

one_acceptor(_) ->
    {Listener, Port} = listener([{backlog, 2}]),
    ?assertEqual({error, timeout}, rdma:accept(Listener, 10)),
    {ok, Client} = rdma:connect(localhost, Port),
    ?assertMatch({ok, _}, rdma:accept(Listener)),
    ?assertEqual({error, enotconn}, rdma:send(Listener, "x")),
    ?assertEqual({error, enotconn}, rdma:recv(Listener)),
    ?assertEqual({error, einval}, rdma:accept(Client)),
    First = waiting(fun() -> rdma:accept(Listener) end),
    ?assertEqual({error, already_accepting}, rdma:accept(Listener, 0)),
    ok = rdma:close(Listener),
    ?assertEqual({error, closed}, result_of(First)).

active(_) ->
    {Client, Server} = pair([], [{active, true}]),
    ?assertEqual({error, einval}, rdma:recv(Server, 0)),
    [ok = rdma:send(Client, Packet) || Packet <- ["a", "", "b"]],
    ok = rdma:close(Client),
    Expected = [{Server, {data, "a"}}, {Server, {data, ""}}, {Server, {data, "b"}}, {tcp_closed, Server}],
    ?assertEqual(Expected, [next_message() || _ <- Expected]),
    eventually(fun() -> erlang:port_info(Server) =:= undefined end).

active_once(_) ->
    {Client, Server} = pair([], [{active, once}]),
    [ok = rdma:send(Client, Packet) || Packet <- ["a", "b", "c"]],
    ok = rdma:close(Client),
    ?assertEqual({Server, {data, "a"}}, next_message()),
    no_message(),
    ?assertEqual({ok, "b"}, rdma:recv(Server)),
    ok = rdma:setopts(Server, [{active, once}]),
    ?assertEqual({Server, {data, "c"}}, next_message()),
    no_message(),
    ok = rdma:setopts(Server, [{active, once}]),
    ?assertEqual({tcp_closed, Server}, next_message()).

active_count(_) ->
    {Client, Server} = pair([], [{active, 1}]),
    ok = rdma:setopts(Server, [{active, 1}]),
    [ok = rdma:send(Client, Packet) || Packet <- ["a", "b", "c"]],
    Expected = [{Server, {data, "a"}}, {Server, {data, "b"}}, {tcp_passive, Server}],
    ?assertEqual(Expected, [next_message() || _ <- Expected]),
    ?assertEqual({ok, "c"}, rdma:recv(Server)),
    ok = rdma:setopts(Server, [{active, 5}]),
    ok = rdma:setopts(Server, [{active, -5}]),
    ?assertEqual({tcp_passive, Server}, next_message()),
    no_message().

inherited_options(_) ->
    {Listener, Port} = listener([binary]),
    ok = rdma:setopts(Listener, [{active, true}]),
    {ok, Client} = rdma:connect("127.0.0.1", Port),
    ok = rdma:send(Client, "early"),
    {ok, Server} = rdma:accept(Listener),
    ?assertEqual({Server, {data, <<"early">>}}, next_message()).

new_owner(_) ->
    {Client, Server} = pair([], [binary, {active, true}]),
    Numbers = lists:seq(1, scaled(5000, 200)),
    Heir = in_process(fun() -> [next_message() || _ <- Numbers] end),
    ?assertEqual({error, badarg}, rdma:controlling_process(Server, dead_process())),
    Sender = in_process(fun() -> [ok = rdma:send(Client, <<N:32>>) || N <- Numbers] end),
    eventually(fun() -> element(2, rdma:getstat(Server)) > 0 end),
    ok = rdma:controlling_process(Server, Heir),
    ?assert([{Server, {data, <<N:32>>}} || N <- Numbers] =:= result_of(Heir)),
    result_of(Sender),
    ?assertEqual({error, closed}, rdma:recv(Client)).

%% One process accepts, and ends once another has taken the socket.
taken_by_new_owner(_) ->
    {Listener, Port} = listener([binary]),
    Test = self(),
    {Acceptor, Monitor} = spawn_monitor(fun() ->
        Test ! rdma:accept(Listener),
        taken = next_message()
    end),
    {ok, Client} = rdma:connect("127.0.0.1", Port),
    ok = rdma:send(Client, "early"),
    {ok, Server} = next_message(),
    rdma_test:assert_transport(Server),
    ?assertEqual(ok, rdma:controlling_process(Server, self())),
    Acceptor ! taken,
    ?assertMatch({'DOWN', Monitor, _, _, normal}, next_message()),
    ok = rdma:send(Client, "late"),
    ok = rdma:setopts(Server, [{active, true}]),
    Expected = [{Server, {data, <<"early">>}}, {Server, {data, <<"late">>}}],
    ?assertEqual(Expected, [next_message() || _ <- Expected]).

%% Each packet reaches one of the two owners, in order.
moved_by_third_process(_) ->
    {Client, Server} = pair([], [binary, {active, true}]),
    Numbers = lists:seq(1, scaled(5000, 200)),
    Heir = in_process(fun Loop() ->
        case next_message() of
            {Server, {data, <<N:32>>}} -> [N | Loop()];
            {Server, {data, <<>>}} -> []
        end
    end),
    Move = fun(Owner) -> result_of(in_process(fun() -> rdma:controlling_process(Server, Owner) end)) end,
    ?assertEqual({error, badarg}, Move(dead_process())),
    Sender = in_process(fun() -> [ok = rdma:send(Client, <<N:32>>) || N <- Numbers] end),
    eventually(fun() -> element(2, rdma:getstat(Server)) > 0 end),
    ?assertEqual(ok, Move(Heir)),
    result_of(Sender),
    ok = rdma:tick(Client),
    Later = result_of(Heir),
    {messages, Mailbox} = process_info(self(), messages),
    ?assert(Numbers =:= [N || {_, {data, <<N:32>>}} <- Mailbox] ++ Later),
    ?assertEqual({error, closed}, rdma:recv(Client)),
    ?assertEqual({error, closed}, Move(self())).

dead_process() ->
    {Process, Monitor} = spawn_monitor(fun() -> ok end),
    receive
        {'DOWN', Monitor, _, _, _} -> Process
    end.

back_pressure(_) ->
    [
        begin
            {Client, Server} = pair([], [binary, {window, 16384}]),
            Sender = stalled_sender(Client, Packet),
            {ok, 0, Sent, Queued} = rdma:getstat(Client),
            ?assert(Queued > 0 andalso (Sent + Queued) * (byte_size(Packet) + 8) < 400000, {Sent, Queued}),
            [?assertEqual({ok, Packet}, rdma:recv(Server)) || _ <- lists:seq(1, Sent + Queued + 10)],
            ok = rdma:close(Client),
            ?assertEqual({error, closed}, result_of(Sender))
        end
     || Packet <- [payload(1000), <<>>]
    ].

suspended_sender_sees_the_end(_) ->
    {Client, Server} = pair([], [{window, 4096}]),
    Sender = stalled_sender(Client, payload(10000)),
    exit(dropped(Server), kill),
    ?assertEqual({error, closed}, result_of(Sender)),
    ?assertEqual({error, closed}, rdma:recv(Client)).

dropped(Socket) ->
    unlink(Socket),
    Socket.

stalled_sender(Socket, Packet) ->
    Sender = in_process(fun Loop() ->
        case rdma:send(Socket, Packet) of
            ok -> Loop();
            Failure -> Failure
        end
    end),
    eventually(fun() ->
        Before = rdma:getstat(Socket),
        timer:sleep(50),
        process_info(Sender, status) =:= {status, suspended} andalso rdma:getstat(Socket) =:= Before
    end),
    Sender.

closing(_) ->
    process_flag(trap_exit, true),
    {Client, Server} = pair(),
    Receiver = waiting(fun() -> rdma:recv(Client) end),
    ok = rdma:send(Client, "last"),
    ?assertEqual([ok, ok], [rdma:close(Client), rdma:close(Client)]),
    ?assertEqual({error, closed}, result_of(Receiver)),
    ?assertEqual({'EXIT', Receiver, normal}, next_message()),
    assert_closed(Client),
    ?assertEqual([{ok, <<"last">>}, {error, closed}, {error, closed}], [rdma:recv(Server) || _ <- [1, 2, 3]]),
    ok = rdma:close(Server),
    no_message().

owner_dies(_) ->
    {Listener, Port} = listener([binary]),
    Packet = payload(scaled(10000000, 1000000)),
    {_, Monitor} = spawn_monitor(fun() ->
        {ok, Client} = rdma:connect("127.0.0.1", Port),
        ok = rdma:send(Client, "first"),
        ok = rdma:send(Client, Packet),
        exit(self(), kill)
    end),
    ?assertMatch({'DOWN', Monitor, _, _, killed}, next_message()),
    {ok, Server} = rdma:accept(Listener),
    ?assert([{ok, <<"first">>}, {ok, Packet}, {error, closed}] =:= [rdma:recv(Server) || _ <- [1, 2, 3]]).

both_close_with_full_queues(_) ->
    leaves_nothing(fun() ->
        Sockets = tuple_to_list(pair()),
        [ok = rdma:send(Socket, payload(scaled(20000000, 1000000))) || Socket <- Sockets],
        [ok = rdma:close(Socket) || Socket <- Sockets]
    end).

closed_while_delivering(_) ->
    {Client, Server} = pair([], [binary, {window, 4096}]),
    Packet = payload(100000),
    ok = rdma:send(Client, Packet),
    ok = rdma:close(Client),
    assert_closed(Client),
    ?assert([{ok, Packet}, {error, closed}] =:= [rdma:recv(Server), rdma:recv(Server)]).

assert_closed(Socket) ->
    Calls = [recv, tick, cancel, getstat, peername, sockname, info],
    [?assertEqual({error, closed}, rdma:Call(Socket), Call) || Call <- Calls],
    ?assertEqual({error, closed}, rdma:setopts(Socket, [binary])),
    ?assertEqual({error, closed}, rdma:controlling_process(Socket, self())),
    ?assertEqual(ok, rdma:close(Socket)).

outlives_listener(_) ->
    {Listener, Port} = listener([]),
    {ok, Client} = rdma:connect("127.0.0.1", Port),
    {ok, Server} = rdma:accept(Listener),
    ok = rdma:close(Listener),
    ?assertMatch({ok, _}, rdma:listen(Port)),
    ok = rdma:send(Server, "x"),
    ?assertEqual({ok, "x"}, rdma:recv(Client)).

connect_errors(_) ->
    ?assertEqual({error, rejected}, rdma:connect("127.0.0.1", rdma_test:free_port())),
    %% No resolver is asked about a name with an empty label.
    ?assertEqual({error, getaddrinfo}, rdma:connect("no..such.invalid", 7000)),
    {ok, Silent} = gen_tcp:listen(0, [{ip, loopback}]),
    {ok, Port} = inet:port(Silent),
    ?assertEqual({error, timeout}, rdma:connect("127.0.0.1", Port, [], 50)),
    ?assertEqual({error, eaddrinuse}, rdma:listen(Port, [{ip, loopback}])),
    {_, Narrow} = listener([{transport, shm}]),
    ?assertEqual({error, enetunreach}, rdma:connect("127.0.0.1", Narrow, [{transport, tcp}])).

bad_options(_) ->
    Bad = [
        nonsense, {active, maybe_so}, {active, 40000}, {packet, line}, {backlog, -1}, {ip, {1, 2, 3}},
        {ip, "host"}, {port, 65536}, {buffer_size, 0}, {num_buffers, many}, {transport, udp}, {transport, []},
        {allow_bypass, yes}
    ],
    [?assertEqual({error, bad_options}, rdma:listen(0, [Option]), Option) || Option <- Bad],
    [?assertEqual({error, bad_options}, rdma:connect(localhost, 1, [Option]), Option) || Option <- Bad],
    ?assertEqual({error, bad_options}, rdma:listen(0, binary)),
    {Client, _} = pair(),
    ?assertEqual({error, bad_options}, rdma:setopts(Client, [{active, true}, {backlog, 1}])),
    ?assertEqual({error, timeout}, rdma:recv(Client, 0)).

%% The extreme values, which the library must take as well.
every_option(_) ->
    [
        begin
            {Client, _} = pair([{keepalive, Keepalive} | Options], Options),
            ?assertMatch({ok, #{keepalive := Keepalive}}, rdma:info(Client))
        end
     || {Keepalive, Options} <- [
            {0, [{queue_depth, 8}, {max_message, 1}, {spin, 0}, {tos, 0}, {backlog, 0}, {allow_bypass, false}]},
            {1001, [{transport, [transport()]}, {max_message, (1 bsl 31) - 1}, {allow_bypass, true}]},
            {1 bsl 32, [{spin, 1000000}, {tos, 255}, {backlog, 1 bsl 30}]}
        ]
    ],
    ?assertMatch({ok, _}, rdma:listen(0, [{transport, auto}, {device, mlx5_0}, {queue_depth, 16384}])).

windows(_) ->
    {Client, _} = pair([{buffer_size, 1}, {num_buffers, 1}], [{buffer_size, 2048}, {num_buffers, 32}]),
    ?assertMatch({ok, #{receive_window := 4096, send_window := 65536}}, rdma:info(Client)).

addresses(_) ->
    [
        begin
            {Listener, Port} = listener([{ip, Ip}]),
            ?assertEqual({ok, {Ip, Port}}, rdma:sockname(Listener)),
            {ok, Client} = rdma:connect(Host, Port),
            {ok, Server} = rdma:accept(Listener),
            ?assertEqual({ok, {Ip, Port}}, rdma:peername(Client)),
            ?assertEqual(rdma:sockname(Client), rdma:peername(Server)),
            ?assertEqual(rdma:peername(Client), inet:peername(Client)),
            ?assertEqual(rdma:sockname(Client), inet:sockname(Client))
        end
     || {Ip, Hosts} <- [
            {{127, 0, 0, 1}, [{127, 0, 0, 1}, <<"localhost">>]},
            {{0, 0, 0, 0, 0, 0, 0, 1}, [{0, 0, 0, 0, 0, 0, 0, 1}, "::1", "[::1]"]}
        ],
        Host <- Hosts
    ].

local_port(_) ->
    {_, Port} = listener([]),
    {ok, First} = rdma:connect("127.0.0.1", Port, [{ip, {127, 0, 0, 2}}]),
    ?assertMatch({ok, {{127, 0, 0, 2}, _}}, rdma:sockname(First)),
    From = rdma_test:free_port(),
    {ok, Second} = rdma:connect("127.0.0.1", Port, [{port, From}], 30000),
    ?assertMatch({ok, {_, From}}, rdma:sockname(Second)),
    rdma_test:assert_transport(Second),
    Chosen = rdma_test:free_port(),
    ?assertMatch({_, Chosen}, listener([{port, Chosen}])).

no_leaks(_) ->
    leaves_nothing(fun() ->
        [
            begin
                {Client, Server} = pair([{active, true}], []),
                {error, timeout} = rdma:recv(Server, 1),
                ok = rdma:close(Server),
                {tcp_closed, Client} = next_message()
            end
         || _ <- lists:seq(1, scaled(100, 3))
        ]
    end).

leaves_nothing(Function) ->
    [rdma:close(Socket) || Socket <- tuple_to_list(pair())],
    Held = fun() ->
        timer:sleep(100),
        {ok, Descriptors} = file:list_dir("/proc/self/fd"),
        {erlang:system_info(port_count), length(Descriptors)}
    end,
    eventually(fun() -> Held() =:= Held() end),
    {Ports, Descriptors} = Held(),
    Function(),
    eventually(fun() ->
        {PortsNow, DescriptorsNow} = Held(),
        PortsNow =< Ports andalso DescriptorsNow =< Descriptors
    end).
