%% @private Checks options, and puts them in the form that the driver reads.
-module(rdma_options).

-export([parse/2, fixed/1, changeable/1, tuning/0]).
-export_type([options/0]).

-type options() :: #{atom() => term()}.

-define(CHANGEABLE, [mode, active, count]).
-define(MIN_WINDOW, 4096).
-define(MAX_WINDOW, (1 bsl 30)).
%% Their product is the library's default window.
-define(BUFFER_SIZE, 4096).
-define(NUM_BUFFERS, 64).
-define(WITHIN(N, Low, High), (is_integer(N) andalso N >= Low andalso N =< High)).

%% The options that sockets and the carrier have in common.
-spec tuning() -> [atom(), ...].
tuning() -> [transport, window, buffer_size, num_buffers, queue_depth, device, tos, spin, allow_bypass].

%% Of options with one name, the last holds.
-spec parse(term(), Allowed :: [atom()]) -> {ok, options()} | {bad_option, term()}.
parse(List, Allowed) -> parse(List, Allowed, #{}).

parse([], _, Options) ->
    {ok, with_window(Options)};
parse([Mode | Rest], Allowed, Options) when Mode =:= list; Mode =:= binary ->
    parse([{mode, Mode} | Rest], Allowed, Options);
parse([{Name, Value} = Option | Rest], Allowed, Options) ->
    case lists:member(Name, Allowed) andalso check(Name, Value) of
        false -> {bad_option, Option};
        Checked when Name =:= active -> parse(Rest, Allowed, with_active(Checked, Options));
        Checked -> parse(Rest, Allowed, maps:merge(Options, Checked))
    end;
parse([Other | _], _, _) ->
    {bad_option, Other};
parse(Other, _, _) ->
    {bad_option, Other}.

check(mode, Mode) when Mode =:= list; Mode =:= binary -> #{mode => Mode};
check(active, Active) when is_boolean(Active); Active =:= once -> #{active => Active};
check(active, N) when ?WITHIN(N, -32768, 32767) -> #{count => N};
check(packet, N) when N =:= raw; ?WITHIN(N, 0, 4) -> #{};
check(backlog, N) when is_integer(N), N >= 0 -> #{backlog => clamp(N, 1, 1 bsl 20)};
check(port, N) when ?WITHIN(N, 0, 65535) -> #{port => N};
check(ip, any) -> #{ip => any};
check(ip, loopback) -> #{ip => {127, 0, 0, 1}};
check(ip, Text) when is_list(Text); is_binary(Text) -> check_ip(text(Text));
check(ip, Address) -> inet:is_ip_address(Address) andalso #{ip => Address};
check(buffer_size, N) when is_integer(N), N > 0 -> #{buffer_size => N};
check(num_buffers, N) when is_integer(N), N > 0 -> #{num_buffers => N};
check(window, N) when is_integer(N), N > 0 -> #{window => N};
check(queue_depth, N) when ?WITHIN(N, 8, 16384) -> #{queue_depth => N};
check(max_message, N) when ?WITHIN(N, 1, (1 bsl 31) - 1) -> #{max_message => N};
check(keepalive, N) when N =:= 0; ?WITHIN(N, 1000, 1 bsl 32) -> #{keepalive => N};
check(spin, N) when ?WITHIN(N, 0, 1000000) -> #{spin => N};
check(tos, N) when ?WITHIN(N, 0, 255) -> #{type_of_service => N};
check(allow_bypass, Allowed) when is_boolean(Allowed) -> #{allow_bypass => Allowed};
check(device, Name) -> is_binary(text(Name)) andalso #{device => text(Name)};
check(transport, Name) when is_atom(Name) -> check(transport, [Name]);
check(transport, Names) when length(Names) > 0 -> check_transports(Names);
check(_, _) -> false.

check_ip(false) ->
    false;
check_ip(Text) ->
    case inet:parse_strict_address(binary_to_list(Text)) of
        {ok, Address} -> #{ip => Address};
        {error, _} -> false
    end.

check_transports(Names) ->
    (Names =:= [auto] orelse lists:usort(Names) -- [shm, rdma, tcp] =:= []) andalso
        #{transports => iolist_to_binary(lists:join(",", [atom_to_list(Name) || Name <- Names]))}.

text(Name) when is_atom(Name) ->
    atom_to_binary(Name);
text(Characters) ->
    try unicode:characters_to_binary(Characters) of
        Text -> is_binary(Text) andalso Text
    catch
        error:badarg -> false
    end.

with_active(Checked, Options) -> maps:merge(maps:without([active, count], Options), Checked).

with_window(#{window := Bytes} = Options) ->
    Options#{window := clamp(Bytes, ?MIN_WINDOW, ?MAX_WINDOW)};
with_window(Options) when is_map_key(buffer_size, Options); is_map_key(num_buffers, Options) ->
    Bytes = maps:get(buffer_size, Options, ?BUFFER_SIZE) * maps:get(num_buffers, Options, ?NUM_BUFFERS),
    with_window(Options#{window => Bytes});
with_window(Options) ->
    Options.

clamp(N, Low, High) -> max(Low, min(N, High)).

%% The options of a new socket, written as the library reads them.
-spec fixed(options()) -> #{atom() => binary()}.
fixed(Options) ->
    maps:map(fun written/2, maps:without([ip, port, buffer_size, num_buffers | ?CHANGEABLE], Options)).

written(spin, N) -> <<(integer_to_binary(N))/binary, "us">>;
written(Name, N) when Name =:= keepalive; Name =:= connect_timeout -> <<(integer_to_binary(N))/binary, "ms">>;
written(_, N) when is_integer(N) -> integer_to_binary(N);
written(_, Value) -> text(Value).

-spec changeable(options()) -> options().
changeable(Options) -> maps:with(?CHANGEABLE, Options).
