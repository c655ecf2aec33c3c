#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "asio/ends.hpp"
#include "support/program.hpp"

namespace hawser::test {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

/// Beast's own code, asynchronous at one end and blocking at the other.
using Beast = Ends;

/// Answers each request with its target and its body.
struct HttpServer {
  void serve() {
    request = {};
    http::async_read(stream, buffer, request, [this](ErrorCode code, std::size_t) {
      if (code) return ending = code, beast::close_socket(beast::get_lowest_layer(stream));
      response = {http::status::ok, 11, std::string(request.target()) + request.body()};
      response.chunked(true);
      http::async_write(stream, response, [this](ErrorCode, std::size_t) { serve(); });
    });
  }

  Stream& stream;
  beast::flat_buffer buffer{};
  http::request<http::string_body> request{};
  http::response<http::string_body> response{};
  ErrorCode ending{};
};

TEST_F(Beast, ServesAndFetchesHttp) {
  HttpServer http_server{server};
  http_server.serve();
  const auto fetch = [&] {
    beast::flat_buffer buffer;
    for (const std::size_t size : {0, 100, 500'000}) {
      const std::string body(reinterpret_cast<const char*>(payload(size, size).data()), size);
      http::request<http::string_body> request(http::verb::post, "/echo", 11, body);
      request.prepare_payload();
      http::write(client, request);
      http::response<http::string_body> response;
      http::read(client, buffer, response);
      EXPECT_EQ(response.result(), http::status::ok);
      require_same(response.body(), "/echo" + body);
    }
    client.close();
  };
  together({[&] { run(); }, fetch}, [&] { client.abort(); });
  EXPECT_EQ(http_server.ending, http::error::end_of_stream);
  EXPECT_FALSE(server.is_open());
}

TEST_F(Beast, TearsDownAWebSocket) {
  beast::websocket::stream<Stream&, false> serving(server);
  beast::websocket::stream<Stream&, false> calling(client);
  const ConstBytes sent = payload(1, 200'000);
  Answer closed;
  const auto serve = [&] {
    serving.accept();
    serving.binary(true);
    serving.write(view(sent));
    serving.async_close(beast::websocket::close_code::going_away, closed.handler());
    run();
  };
  const auto call = [&] {
    calling.handshake("node7", "/");
    beast::flat_buffer got;
    calling.read(got);
    require_same(ConstBytes(got.data().data(), got.size()), sent);
    ErrorCode code;
    calling.read(got, code);
    EXPECT_EQ(code, beast::websocket::error::closed);
  };
  together({serve, call}, [&] { client.abort(), server.abort(); });
  EXPECT_EQ(closed.code, success);
  EXPECT_EQ(calling.reason().code, beast::websocket::close_code::going_away);
  EXPECT_FALSE(client.is_open() || server.is_open());
}

}  // namespace
}  // namespace hawser::test

int main(int count, char** arguments) { return hawser::test::run_with_peers(count, arguments); }
