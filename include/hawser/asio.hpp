#pragma once

// Hawser as Asio's I/O objects, `hawser::async::Stream` and `Acceptor`. They use standalone Asio, or
// Boost.Asio if HAWSER_BOOST_ASIO is defined.

#include <hawser/asio/acceptor.hpp>
#include <hawser/asio/stream.hpp>
#include <hawser/hawser.hpp>

#if defined(HAWSER_BOOST_ASIO)
#include <hawser/asio/beast.hpp>
#endif
