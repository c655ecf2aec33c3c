%% @private Calls into the driver. It runs while the node boots, so it uses only Kernel and STDLIB.
-module(rdma_port).

-export([load/0, open/3, establish/3, adopt/3, call/2, await/3, close/1]).
-export_type([failure/0]).

-define(DRIVER, "rdma_drv").

%% The library's failures come with a sentence that names the cause.
-type failure() :: {error, atom()} | {error, atom(), Sentence :: binary()}.

-spec load() -> ok | failure().
load() ->
    Folder = priv_dir(),
    case erl_ddll:load(Folder, ?DRIVER) of
        Result when Result =:= ok; Result =:= {error, permanent} ->
            ok;
        {error, Reason} ->
            Sentence = ["cannot load ", ?DRIVER, " from ", Folder, ": ", erl_ddll:format_error(Reason)],
            {error, no_driver, unicode:characters_to_binary(Sentence)}
    end.

%% With `-pa', the folder above ebin need not bear the application's name.
priv_dir() ->
    case code:priv_dir(rdma_dist) of
        {error, bad_name} -> filename:join(filename:dirname(filename:dirname(code:which(?MODULE))), "priv");
        Folder -> Folder
    end.

%% Opens a port that sockets are accepted from.
-spec open(listen | connect | adopt, term(), rdma_options:options()) -> {ok, port()} | failure().
open(How, Where, Options) ->
    case spawn_port() of
        {ok, Gate} ->
            case call(Gate, {How, rdma_options:fixed(Options), Where}) of
                ok ->
                    _ = call(Gate, {setopts, rdma_options:changeable(Options)}),
                    {ok, Gate};
                Failure ->
                    close(Gate),
                    Failure
            end;
        Failure ->
            Failure
    end.

%% The driver stays loaded from its first port on.
spawn_port() ->
    try
        {ok, open_port({spawn_driver, ?DRIVER}, [binary])}
    catch
        error:system_limit ->
            {error, system_limit};
        error:badarg ->
            case load() of
                ok -> {ok, open_port({spawn_driver, ?DRIVER}, [binary])};
                Failure -> Failure
            end
    end.

%% Makes one socket. The option `connect_timeout' bounds the wait.
-spec establish(connect | adopt, term(), rdma_options:options()) -> {ok, port()} | failure().
establish(How, Where, Options) ->
    case open(How, Where, Options) of
        {ok, Gate} ->
            Result = await(Gate, {accept}, infinity),
            close(Gate),
            Result;
        Failure ->
            Failure
    end.

%% Takes over a passive gen_tcp socket that has no unread bytes, and closes it whatever the outcome.
-spec adopt(gen_tcp:socket(), client | server, rdma_options:options()) -> {ok, port()} | failure().
adopt(Tcp, Role, Options) ->
    try inet:getfd(Tcp) of
        {ok, Descriptor} ->
            case {establish(adopt, {Role, Descriptor}, Options), inet:peername(Tcp)} of
                %% The library takes a socket that the peer has already reset for a wrong argument.
                {{error, einval, Sentence}, {error, _}} -> {error, econnreset, Sentence};
                {Result, _} -> Result
            end;
        Failure ->
            Failure
    after
        gen_tcp:close(Tcp)
    end.

-spec call(port(), tuple()) -> term().
call(Port, Request) when is_port(Port) ->
    try
        erlang:port_call(Port, 0, Request)
    catch
        error:badarg -> {error, closed}
    end.

%% Makes a request whose answer comes as a message.
-spec await(port(), {accept | recv}, timeout()) -> {ok, term()} | failure().
await(Port, Request, Timeout) when Timeout =:= infinity; is_integer(Timeout), Timeout >= 0 ->
    Monitor = monitor(port, Port),
    Result =
        case call(Port, Request) of
            ok when Timeout > 16#FFFFFFFF -> wait(Port, Monitor, infinity);
            ok -> wait(Port, Monitor, Timeout);
            Refusal -> Refusal
        end,
    demonitor(Monitor, [flush]),
    Result.

wait(Port, Monitor, Timeout) ->
    receive
        {rdma_reply, Port, Answer} -> Answer;
        {'DOWN', Monitor, _, _, _} -> {error, closed}
    after Timeout ->
        %% An answer that was sent before this call is in the mailbox when it returns.
        _ = call(Port, {give_up}),
        receive
            {rdma_reply, Port, Late} -> Late
        after 0 -> {error, timeout}
        end
    end.

%% Leaves no exit message behind for a caller that traps them.
-spec close(port()) -> ok.
close(Port) when is_port(Port) ->
    unlink(Port),
    try
        port_close(Port)
    catch
        error:badarg -> true
    end,
    receive
        {'EXIT', Port, _} -> ok
    after 0 -> ok
    end.
