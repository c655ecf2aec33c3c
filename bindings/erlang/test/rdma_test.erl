%% What the suites share. The script `run' sets the variables that it reads.
-module(rdma_test).

-export([transport/0, emulated/0, scaled/2, pair/0, pair/2, listener/1, assert_transport/1]).
-export([payload/1, eventually/1, next_message/0, no_message/0, in_process/1, result_of/1, waiting/1]).
-export([start_node/1, carrier/0, unique_name/0, free_port/0, cookie/0]).

-include_lib("stdlib/include/assert.hrl").

-define(PATIENCE, 60000).

transport() -> list_to_atom(os:getenv("RDMA_TEST_TRANSPORT")).

emulated() -> transport() =:= rdma.

scaled(Native, Emulated) ->
    case emulated() of
        true -> Emulated;
        false -> Native
    end.

cookie() -> os:getenv("RDMA_TEST_COOKIE").

pair() -> pair([binary], [binary]).

pair(ClientOptions, ServerOptions) ->
    {Listener, Port} = listener(ServerOptions),
    {ok, Client} = rdma:connect("127.0.0.1", Port, ClientOptions),
    {ok, Server} = rdma:accept(Listener, ?PATIENCE),
    ok = rdma:close(Listener),
    assert_transport(Client),
    assert_transport(Server),
    {Client, Server}.

listener(Options) ->
    {ok, Listener} = rdma:listen(0, [{transport, transport()} | Options]),
    {ok, {_, Port}} = rdma:sockname(Listener),
    {Listener, Port}.

assert_transport(Socket) ->
    {ok, #{transport := Transport}} = rdma:info(Socket),
    ?assertEqual(transport(), Transport).

%% The block's length is a prime, so that a piece out of place shows.
payload(Size) ->
    {Block, _} = rand:bytes_s(1021, rand:seed_s(exsss, Size)),
    binary:part(binary:copy(Block, Size div 1021 + 1), 0, Size).

eventually(Condition) -> eventually(Condition, ?PATIENCE div 10).

eventually(Condition, 0) ->
    error({never, Condition});
eventually(Condition, Tries) ->
    Condition() orelse
        begin
            timer:sleep(10),
            eventually(Condition, Tries - 1)
        end.

next_message() ->
    receive
        Message -> Message
    after ?PATIENCE -> error(no_message)
    end.

no_message() ->
    receive
        Message -> error({unexpected, Message})
    after 50 -> ok
    end.

in_process(Function) ->
    Parent = self(),
    spawn_link(fun() -> Parent ! {self(), Function()} end).

result_of(Process) ->
    receive
        {Process, Result} -> Result
    after ?PATIENCE -> error({stuck, process_info(Process, [status, current_stacktrace])})
    end.

%% Runs `Function' in a process, and returns once that is waiting in `accept' or `recv'.
waiting(Function) ->
    Process = in_process(Function),
    Waits = {current_function, {rdma_port, wait, 3}},
    eventually(fun() -> process_info(Process, current_function) =:= Waits end),
    Process.

carrier() -> ["-proto_dist", "rdma"].

unique_name() -> peer:random_name("node").

free_port() ->
    {ok, Probe} = gen_tcp:listen(0, [{ip, loopback}]),
    {ok, Port} = inet:port(Probe),
    ok = gen_tcp:close(Probe),
    Port.

%% A node that is controlled through its standard input, and so connects to nobody unasked.
start_node(Options) ->
    Paths = [filename:dirname(code:which(Module)) || Module <- [rdma, ?MODULE]],
    Common = ["-start_epmd", "false", "-setcookie", cookie(), "-pa" | Paths],
    Arguments = maps:get(args, Options, []) ++ Common,
    Defaults = #{name => unique_name(), host => "127.0.0.1", longnames => true, wait_boot => ?PATIENCE},
    Chosen = maps:merge(Defaults, Options#{args => Arguments, connection => standard_io}),
    {ok, Peer, Node} = peer:start_link(Chosen),
    {Peer, Node}.
