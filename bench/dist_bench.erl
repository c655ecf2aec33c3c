%% One measurement of Erlang distribution, from this node to a peer. erlang_rows.py starts both.
-module(dist_bench).

-export([main/1, echo/0, sink/0]).

-define(WARM_UP, 0.2).
%% For some seconds after traffic, the runtime's allocators wake to give memory back.
-define(SETTLING, 4000).

-spec main([string()]) -> no_return().
main([Name, Test, Size, Seconds]) ->
    Peer = list_to_atom(Name),
    connect(Peer, 500),
    Payload = rand:bytes(list_to_integer(Size)),
    {Key, Value} = measure(list_to_atom(Test), Peer, Payload, list_to_float(Seconds)),
    {ok, Transport} = rdma_dist:transport(Peer),
    io:format("{\"transport\": \"~s\", \"~s\": ~f}~n", [Transport, Key, Value]),
    halt().

connect(Peer, Tries) when Tries > 0 ->
    net_kernel:connect_node(Peer) orelse
        begin
            timer:sleep(20),
            connect(Peer, Tries - 1)
        end.

measure(round_trip, Peer, Payload, Seconds) ->
    Echo = spawn_link(Peer, ?MODULE, echo, []),
    {latency_ns, 1.0e9 / rate(fun() -> exchange(Echo, Payload, 100) end, Seconds)};
measure(flood, Peer, Payload, Seconds) ->
    Sink = spawn_opt(Peer, ?MODULE, sink, [], [link]),
    Batch = min(10000, (64 bsl 20) div byte_size(Payload)),
    {msg_per_sec, rate(fun() -> flood(Sink, Payload, Batch) end, Seconds)};
measure(idle, Peer, Payload, Seconds) ->
    exchange(spawn_link(Peer, ?MODULE, echo, []), Payload, 1000),
    Process = erpc:call(Peer, os, getpid, []),
    timer:sleep(?SETTLING),
    Before = cpu_nanoseconds(Process),
    timer:sleep(round(Seconds * 1000)),
    {cpu_us_per_second, (cpu_nanoseconds(Process) - Before) / 1000 / Seconds}.

%% Each call of `Batch' returns how many messages it has seen arrive.
rate(Batch, Seconds) ->
    repeat(Batch, ?WARM_UP, erlang:monotonic_time(nanosecond), 0),
    repeat(Batch, Seconds, erlang:monotonic_time(nanosecond), 0).

repeat(Batch, Seconds, Began, Before) ->
    Count = Before + Batch(),
    case (erlang:monotonic_time(nanosecond) - Began) / 1.0e9 of
        Elapsed when Elapsed >= Seconds -> Count / Elapsed;
        _ -> repeat(Batch, Seconds, Began, Count)
    end.

exchange(_, _, 0) ->
    0;
exchange(Echo, Payload, Count) ->
    Echo ! {self(), Payload},
    receive
        Payload -> 1 + exchange(Echo, Payload, Count - 1)
    end.

flood(Sink, Payload, Count) ->
    lists:foreach(fun(_) -> Sink ! Payload end, lists:seq(1, Count)),
    Sink ! {count, self()},
    receive
        {counted, Arrived} -> Count = Arrived
    end.

%% Of every thread, the library's included. It is read from outside, so reading costs that node nothing.
cpu_nanoseconds(Process) ->
    Files = filelib:wildcard("/proc/" ++ Process ++ "/task/*/schedstat"),
    lists:sum([element(1, string:to_integer(Text)) || File <- Files, {ok, Text} <- [file:read_file(File)]]).

-spec echo() -> no_return().
echo() ->
    receive
        {From, Payload} -> From ! Payload
    end,
    echo().

-spec sink() -> no_return().
sink() -> sink(0).

sink(Count) ->
    receive
        {count, From} ->
            From ! {counted, Count},
            sink(0);
        _ ->
            sink(Count + 1)
    end.
