%% @doc Sockets that carry whole messages over shared memory, RDMA or TCP, in the manner of gen_tcp.
-module(rdma).

-export([listen/1, listen/2, accept/1, accept/2, connect/2, connect/3, connect/4]).
-export([send/2, recv/1, recv/2, tick/1, cancel/1, close/1]).
-export([peername/1, sockname/1, controlling_process/2, setopts/2, getstat/1, info/1]).
-export_type([socket/0, host/0, transport/0, option/0, socket_option/0, tuning_option/0, info/0]).

-type socket() :: port().
-type host() :: inet:ip_address() | string() | binary() | atom().
-type transport() :: shm | rdma | tcp.
-type socket_option() ::
    list
    | binary
    | {mode, list | binary}
    | {active, boolean() | once | -32768..32767}
    | {packet, raw | 0..4}.
-type tuning_option() ::
    {transport, auto | transport() | [transport(), ...]}
    | {window | buffer_size | num_buffers | queue_depth, pos_integer()}
    | {device, unicode:chardata() | atom()}
    | {tos, byte()}
    | {allow_bypass, boolean()}
    | {spin, Microseconds :: non_neg_integer()}.
-type option() ::
    socket_option()
    | tuning_option()
    | {backlog, non_neg_integer()}
    | {ip, inet:ip_address() | any | loopback | string() | binary()}
    | {port, inet:port_number()}
    | {max_message, pos_integer()}
    | {keepalive, Milliseconds :: non_neg_integer()}.
-type info() :: #{
    transport := transport(),
    path := binary(),
    send_window := pos_integer(),
    receive_window := pos_integer(),
    keepalive => non_neg_integer()
}.
-type result(Value) :: {ok, Value} | {error, atom()}.
-type address() :: {inet:ip_address(), inet:port_number()}.

-define(SOCKET_OPTIONS, [mode, active, packet]).
-define(IS_TIMEOUT(T), (T =:= infinity orelse (is_integer(T) andalso T >= 0))).
-define(A_YEAR, (365 * 24 * 3600 * 1000)).

-spec listen(inet:port_number()) -> result(socket()).
listen(Port) -> listen(Port, []).

%% @doc Listens on every IPv4 and IPv6 address, unless `ip' names one. Port 0 picks a free port.
-spec listen(inet:port_number(), [option()]) -> result(socket()).
listen(Port, List) ->
    case parse([{port, Port} | List]) of
        {ok, #{port := Chosen} = Options} ->
            Where = endpoint(host_text(maps:get(ip, Options, any)), Chosen),
            plain(rdma_port:open(listen, Where, Options));
        {bad_option, _} ->
            {error, bad_options}
    end.

-spec accept(socket()) -> result(socket()).
accept(Listener) -> accept(Listener, infinity).

%% @doc The socket belongs to the caller and has the listener's options. One process waits at a time.
-spec accept(socket(), timeout()) -> result(socket()).
accept(Listener, Timeout) -> plain(rdma_port:await(Listener, {accept}, Timeout)).

-spec connect(host(), inet:port_number()) -> result(socket()).
connect(Host, Port) -> connect(Host, Port, []).

%% @doc Gives up after the library's `connect_timeout', by default 10 s.
-spec connect(host(), inet:port_number(), [option()]) -> result(socket()).
connect(Host, Port, List) -> dial(Host, Port, List, #{}).

-spec connect(host(), inet:port_number(), [option()], timeout()) -> result(socket()).
connect(Host, Port, List, Timeout) when ?IS_TIMEOUT(Timeout) ->
    dial(Host, Port, List, #{connect_timeout => max(1, min(Timeout, ?A_YEAR))}).

dial(Host, Port, List, Limit) when is_integer(Port), Port >= 0, Port =< 65535 ->
    case parse(List) of
        {ok, Options} -> plain(dial(host_text(Host), Port, maps:merge(Options, Limit)));
        {bad_option, _} -> {error, bad_options}
    end.

dial(Host, Port, #{port := From} = Options) when From =/= 0 ->
    dial_from(Host, Port, Options);
dial(Host, Port, #{ip := Source} = Options) when Source =/= any ->
    rdma_port:establish(connect, endpoint(Host, Port), Options#{source_address => host_text(Source)});
dial(Host, Port, Options) ->
    rdma_port:establish(connect, endpoint(Host, Port), Options).

%% The library does not choose local ports, so it adopts a TCP socket that has the one asked for.
dial_from(Host, Port, Options) ->
    Name = binary_to_list(Host),
    {Target, Family} =
        case inet:parse_address(Name) of
            {ok, Address} -> {Address, []};
            {error, _} when is_map_key(ip, Options) -> {Name, []};
            {error, _} -> {Name, [inet6 || inet:getaddr(Name, inet) =:= {error, nxdomain}]}
        end,
    Local = maps:to_list(maps:with([ip, port], Options)),
    Limit = maps:get(connect_timeout, Options, 10000),
    Began = erlang:monotonic_time(millisecond),
    Fixed = [{inet_backend, inet}, {active, false}, {reuseaddr, true} | Family],
    case gen_tcp:connect(Target, Port, Fixed ++ Local, min(Limit, 16#7FFFFFFF)) of
        {ok, Tcp} when is_map_key(connect_timeout, Options) ->
            Left = Limit - (erlang:monotonic_time(millisecond) - Began),
            rdma_port:adopt(Tcp, client, Options#{connect_timeout := max(1, Left)});
        {ok, Tcp} ->
            rdma_port:adopt(Tcp, client, Options);
        Failure ->
            Failure
    end.

%% @doc Sends one packet. It suspends the caller only while the socket's queue is over its bound.
-spec send(socket(), iodata()) -> ok | {error, atom()}.
send(Socket, Data) ->
    case rdma_port:call(Socket, {admits, iolist_size(Data)}) of
        ok -> command(Socket, Data);
        Failure -> ended(Failure)
    end.

command(Socket, Data) ->
    try port_command(Socket, Data, [nosuspend]) orelse {waited, port_command(Socket, Data)} of
        true -> ok;
        %% The wait also ends when the connection does.
        {waited, true} -> ended(rdma_port:call(Socket, {admits, 0}))
    catch
        error:badarg -> {error, closed}
    end.

%% @doc Sends an empty packet.
-spec tick(socket()) -> ok | {error, atom()}.
tick(Socket) -> send(Socket, <<>>).

-spec recv(socket()) -> result(binary() | [byte()]).
recv(Socket) -> recv(Socket, infinity).

%% @doc Takes one packet from a passive socket. Any process may, one at a time. A time-out loses nothing.
-spec recv(socket(), timeout()) -> result(binary() | [byte()]).
recv(Socket, Timeout) ->
    case rdma_port:await(Socket, {recv}, Timeout) of
        {ok, {LongList}} -> {ok, binary_to_list(LongList)};
        Result -> ended(Result)
    end.

%% @doc Makes a pending `accept' or `recv' return `{error, canceled}'.
-spec cancel(socket()) -> ok | {error, closed}.
cancel(Socket) -> rdma_port:call(Socket, {cancel}).

%% @doc Waits for no peer. What was sent is still delivered, even if the node halts.
-spec close(socket()) -> ok.
close(Socket) ->
    unlisten(rdma_port:call(Socket, {unlisten}), Socket),
    rdma_port:close(Socket).

%% A listener closes off the scheduler, and its address must be free when `close' returns.
unlisten(ok, Listener) ->
    Monitor = monitor(port, Listener),
    receive
        {rdma_unlistened, Listener} -> demonitor(Monitor, [flush]);
        {'DOWN', Monitor, _, _, _} -> true
    end;
unlisten(_, _) ->
    true.

-spec peername(socket()) -> result(address()).
peername(Socket) -> address(rdma_port:call(Socket, {peername})).

-spec sockname(socket()) -> result(address()).
sockname(Socket) -> address(rdma_port:call(Socket, {sockname})).

%% @doc Hands the socket to `Owner'. Any process may. The present owner also passes on its unread messages.
-spec controlling_process(socket(), pid()) -> ok | {error, closed | badarg}.
controlling_process(Socket, Owner) when is_port(Socket), is_pid(Owner) ->
    case erlang:port_info(Socket, connected) of
        undefined -> {error, closed};
        _ when node(Owner) =/= node() -> {error, badarg};
        {connected, Current} when Current =:= self() -> hand_over(rdma_port:call(Socket, {hold}), Socket, Owner);
        _ -> set_owner(Socket, Owner)
    end.

hand_over(ok, Socket, Owner) ->
    Deputy = resume_if_we_die(Socket),
    try set_owner(Socket, Owner) of
        ok when Owner =/= self() -> forward_messages(Socket, Owner);
        Result -> Result
    after
        _ = rdma_port:call(Socket, {resume}),
        exit(Deputy, kill)
    end;
hand_over(Closed, _, _) ->
    Closed.

set_owner(Socket, Owner) ->
    try port_connect(Socket, Owner) of
        true ->
            _ = Owner =:= self() orelse unlink(Socket),
            ok
    catch
        error:badarg ->
            case is_process_alive(Owner) of
                true -> {error, closed};
                false -> {error, badarg}
            end
    end.

resume_if_we_die(Socket) ->
    Holder = self(),
    spawn(fun() ->
        Monitor = monitor(process, Holder),
        receive
            {'DOWN', Monitor, _, _, _} -> rdma_port:call(Socket, {resume})
        end
    end).

forward_messages(Socket, Owner) ->
    receive
        {Socket, {data, _}} = Message ->
            Owner ! Message,
            forward_messages(Socket, Owner);
        {Tag, Socket} = Message when Tag =:= tcp_closed; Tag =:= tcp_passive ->
            Owner ! Message,
            forward_messages(Socket, Owner);
        {tcp_error, Socket, _} = Message ->
            Owner ! Message,
            forward_messages(Socket, Owner)
    after 0 -> ok
    end.

-spec setopts(socket(), [socket_option()]) -> ok | {error, closed | bad_options}.
setopts(Socket, List) ->
    case rdma_options:parse(List, ?SOCKET_OPTIONS) of
        {ok, Options} -> rdma_port:call(Socket, {setopts, Options});
        {bad_option, _} -> {error, bad_options}
    end.

%% @doc Counts packets: those handed to Erlang, those sent, and those that wait to be sent.
-spec getstat(socket()) ->
    {ok, Received :: non_neg_integer(), Sent :: non_neg_integer(), Queued :: non_neg_integer()}
    | {error, atom()}.
getstat(Socket) -> rdma_port:call(Socket, {getstat}).

%% @doc Says which transport the socket got and, in `path', why it got no faster one.
-spec info(socket()) -> result(info()).
info(Socket) -> rdma_port:call(Socket, {info}).

parse(List) ->
    Own = [backlog, ip, port, max_message, keepalive],
    rdma_options:parse(List, Own ++ ?SOCKET_OPTIONS ++ rdma_options:tuning()).

host_text(any) -> <<>>;
host_text(loopback) -> <<"localhost">>;
host_text(Host) when is_atom(Host) -> atom_to_binary(Host);
host_text(Host) when is_tuple(Host) -> list_to_binary(inet:ntoa(Host));
host_text(Host) -> unicode:characters_to_binary(string:trim(Host, both, " \t\n[]")).

endpoint(Host, Port) ->
    case binary:match(Host, <<":">>) of
        nomatch -> <<Host/binary, ":", (integer_to_binary(Port))/binary>>;
        _ -> <<"[", Host/binary, "]:", (integer_to_binary(Port))/binary>>
    end.

address({ok, Text, Port}) ->
    [Ip | _Zone] = string:split(binary_to_list(Text), "%"),
    {ok, Address} = inet:parse_address(Ip),
    {ok, {Address, Port}};
address(Failure) ->
    Failure.

%% However a connection ended, it is closed.
ended({error, Posix, _}) when Posix =:= enodata; Posix =:= epipe ->
    {error, closed};
ended({error, Posix, Sentence}) when Posix =:= econnreset; Posix =:= econnaborted ->
    plain({error, closed, Sentence});
ended(Other) ->
    plain(Other).

plain({error, Posix, Sentence}) ->
    logger:info("rdma: ~ts", [Sentence]),
    plain({error, Posix});
plain({error, econnrefused}) -> {error, rejected};
plain({error, Posix}) when Posix =:= enxio; Posix =:= nxdomain -> {error, getaddrinfo};
plain({error, etimedout}) -> {error, timeout};
plain(Other) -> Other.
