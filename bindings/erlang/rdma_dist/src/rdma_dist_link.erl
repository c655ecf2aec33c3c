%% @private Finds out whether a peer has the carrier, and gives the connection that suits it.
%%
%% The dialling node opens with a greeting, framed like the first packet of the stock handshake. A node with
%% the carrier echoes it, and both hand the socket to Hawser. A stock node hangs up in silence, and is
%% dialled again. Hawser's own hello cannot serve: a stock node would take its first bytes for the length
%% of a long packet, and wait.
-module(rdma_dist_link).

-export([dial/4, answer/2, setopts/2, getopts/2]).
%% Called by name, so that a link holds no old code.
-export([tick/1, getstat/1, follow_ticktime/1, stock_tick/1, stock_getstat/1]).

-include_lib("kernel/include/dist_util.hrl").

-define(GREETING, "hawser").
-define(LONGEST_HANDSHAKE_PACKET, 65535).

%% A sentence is for the log. Mere absence is not worth one.
-type result() :: {ok, #hs_data{}} | {error, unreachable | Sentence :: unicode:chardata()}.

-spec dial(node(), rdma_dist_tcp:address(), Timer :: pid(), SetupTime :: pos_integer()) -> result().
dial(Node, Address, Timer, SetupTime) ->
    case rdma_dist_config:known_stock(Node) orelse greet(Address) of
        {carrier, Tcp} ->
            dist_util:reset_timer(Timer),
            Result = adopt(Tcp, client, SetupTime),
            dist_util:reset_timer(Timer),
            case Result of
                incompatible -> dial_stock(Address);
                _ -> Result
            end;
        unreachable ->
            {error, unreachable};
        _ ->
            dial_stock(Address)
    end.

greet(Address) ->
    case rdma_dist_tcp:connect(Address) of
        {ok, Tcp} ->
            _ = gen_tcp:send(Tcp, ?GREETING),
            case gen_tcp:recv(Tcp, 0) of
                {ok, ?GREETING} ->
                    {carrier, Tcp};
                _ ->
                    gen_tcp:close(Tcp),
                    stock
            end;
        {error, _} ->
            unreachable
    end.

dial_stock(Address) ->
    case rdma_dist_config:allows_stock() andalso rdma_dist_tcp:connect(Address) of
        {ok, Tcp} -> {ok, stock(Tcp)};
        {error, _} -> {error, unreachable};
        false -> stock_refused()
    end.

-spec answer(gen_tcp:socket(), SetupTime :: pos_integer()) -> result().
answer(Tcp, SetupTime) ->
    case gen_tcp:recv(Tcp, 0) of
        {ok, ?GREETING} ->
            _ = gen_tcp:send(Tcp, ?GREETING),
            case adopt(Tcp, server, SetupTime) of
                incompatible -> {error, unreachable};
                Result -> Result
            end;
        {ok, First} ->
            put({?MODULE, unread}, First),
            case rdma_dist_config:allows_stock() of
                true -> {ok, stock(Tcp)};
                false -> stock_refused()
            end;
        {error, _} ->
            {error, unreachable}
    end.

stock_refused() -> {error, "it does not use -proto_dist rdma, and stock_nodes is set to refuse"}.

adopt(Tcp, Role, SetupTime) ->
    case rdma_dist_config:link_options(SetupTime) of
        {ok, Options} ->
            case rdma_port:adopt(Tcp, Role, Options) of
                {ok, Socket} -> {ok, hawser(Socket, Role)};
                {error, eprotonosupport, _} -> incompatible;
                %% As when two nodes dial each other at once, and one gives way.
                {error, Posix, _} when Posix =:= econnreset; Posix =:= epipe -> {error, unreachable};
                {error, _, Sentence} -> {error, Sentence};
                {error, Reason} -> {error, atom_to_list(Reason)}
            end;
        {bad_option, Option} ->
            {error, io_lib:format("bad option in the environment of rdma_dist: ~0p", [Option])}
    end.

hawser(Socket, Role) ->
    %% Until it has shown the cookie, a peer can claim no more memory than over TCP.
    ok = rdma_port:call(Socket, {limit, ?LONGEST_HANDSHAKE_PACKET}),
    #hs_data{
        socket = Socket,
        f_send = fun rdma:send/2,
        f_recv = fun(_, _, Timeout) -> rdma:recv(Socket, Timeout) end,
        f_setopts_pre_nodeup = fun(_) -> ok end,
        f_setopts_post_nodeup = fun(_) -> distribute(Socket, Role) end,
        f_getll = fun(_) -> {ok, Socket} end,
        mf_tick = fun ?MODULE:tick/1,
        mf_getstat = fun ?MODULE:getstat/1,
        mf_setopts = fun ?MODULE:setopts/2,
        mf_getopts = fun ?MODULE:getopts/2
    }.

distribute(Socket, Role) ->
    Result = rdma_port:call(Socket, {distribute}),
    %% One by one, since some of them concern only the TCP socket, which has had them.
    _ = [inet:setopts(Socket, [Option]) || {_, _} = Option <- rdma_dist_tcp:options(Role) ++ [nodelay()]],
    Result.

nodelay() -> {nodelay, application:get_env(kernel, dist_nodelay, true) =/= false}.

stock(Tcp) ->
    #hs_data{
        socket = Tcp,
        f_send = fun gen_tcp:send/2,
        f_recv = fun stock_recv/3,
        f_setopts_pre_nodeup = fun(_) -> inet:setopts(Tcp, [{packet, 4}, nodelay()]) end,
        f_setopts_post_nodeup = fun(_) -> inet:setopts(Tcp, [binary, {deliver, port}, {active, true}]) end,
        f_getll = fun(_) -> {ok, Tcp} end,
        mf_tick = fun ?MODULE:stock_tick/1,
        mf_getstat = fun ?MODULE:stock_getstat/1,
        mf_setopts = fun ?MODULE:setopts/2,
        mf_getopts = fun ?MODULE:getopts/2
    }.

stock_recv(Tcp, Length, Timeout) ->
    case erase({?MODULE, unread}) of
        undefined -> gen_tcp:recv(Tcp, Length, Timeout);
        First -> {ok, First}
    end.

%% A tick must not suspend its sender, so it is forced past a busy port.
-spec tick(rdma:socket()) -> ok.
tick(Socket) ->
    try port_command(Socket, <<>>, [force]) of
        _ -> ok
    catch
        error:badarg -> closed(Socket)
    end.

%% No callback announces a new tick time, but this one runs as a change begins and as it ends. The link's
%% own process must not wait for net_kernel, which may be waiting for it.
-spec getstat(rdma:socket()) -> {ok, integer(), integer(), integer()} | {error, atom()}.
getstat(Socket) ->
    _ = spawn_link(?MODULE, follow_ticktime, [Socket]),
    rdma:getstat(Socket).

%% It looks again after a change, in case it has overwritten a newer time.
-spec follow_ticktime(rdma:socket()) -> false.
follow_ticktime(Socket) ->
    case rdma:info(Socket) of
        {ok, #{keepalive := Present}} ->
            Wanted = rdma_dist_config:keepalive(Present),
            Wanted =/= Present andalso rdma_port:call(Socket, {keepalive, Wanted}) =:= ok andalso
                follow_ticktime(Socket);
        {error, _} ->
            false
    end.

-spec stock_tick(port()) -> ok.
stock_tick(Tcp) ->
    case inet_tcp:send(Tcp, [], [force]) of
        {error, closed} -> closed(Tcp);
        _ -> ok
    end.

closed(Socket) ->
    self() ! {tcp_closed, Socket},
    ok.

-spec stock_getstat(port()) -> {ok, integer(), integer(), integer()} | {error, term()}.
stock_getstat(Tcp) ->
    case inet:getstat(Tcp, [recv_cnt, send_cnt, send_pend]) of
        {ok, List} ->
            #{recv_cnt := Received, send_cnt := Sent, send_pend := Pending} = maps:from_list(List),
            {ok, Received, Sent, Pending};
        Failure ->
            Failure
    end.

-spec setopts(port(), list()) -> ok | {error, term()}.
setopts(Socket, Options) ->
    case [Option || {Name, _} = Option <- Options, lists:member(Name, [active, deliver, packet])] of
        [] -> inet:setopts(Socket, Options);
        Reserved -> {error, {badopts, Reserved}}
    end.

-spec getopts(port(), list()) -> {ok, list()} | {error, term()}.
getopts(Socket, Names) -> inet:getopts(Socket, Names).
