#include <asio/co_spawn.hpp>
#include <asio/read.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/write.hpp>
#include <manual_tls.hpp>

#include "asio/ends.hpp"

namespace hawser::test {
namespace {

/// Gives `holder` a fresh, self-signed certificate for "node7", and has `truster` trust it if there is one.
void certify(net::ssl::context& holder, net::ssl::context* truster) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> owner(X509_new(), X509_free);
  X509* certificate = owner.get();
  X509_NAME* name = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("node7"), -1,
                             -1, 0);
  X509_set_issuer_name(certificate, name);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -60);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_set_pubkey(certificate, key.get());
  require(X509_sign(certificate, key.get(), EVP_sha256()) > 0 &&
              SSL_CTX_use_certificate(holder.native_handle(), certificate) == 1 &&
              SSL_CTX_use_PrivateKey(holder.native_handle(), key.get()) == 1,
          "a certificate is made");
  if (truster != nullptr) X509_STORE_add_cert(SSL_CTX_get_cert_store(truster->native_handle()), certificate);
}

class AsioTls : public testing::Test {
 protected:
  /// Returns the client's complaint, if it has one.
  std::string shake_hands(bool trusted, const std::string& name) {
    certify(server_context, trusted ? &client_context : nullptr);
    server.emplace(io, server_context);
    client.emplace(io, client_context);
    Acceptor acceptor(io, host_port(0), on_target());
    std::exception_ptr of_client;
    std::exception_ptr of_server;
    const auto keep_in = [](std::exception_ptr& kept) {
      return [&kept](std::exception_ptr failure) { kept = std::move(failure); };
    };
    net::co_spawn(io, accept_securely(acceptor, *server), keep_in(of_server));
    net::co_spawn(io, connect_securely(*client, acceptor.local_address().to_string(), name),
                  keep_in(of_client));
    io.run();
    io.restart();
    EXPECT_EQ(client->lowest_layer().path().transport, target().transport);
    EXPECT_EQ(!of_server, !of_client);
    try {
      if (of_client) std::rethrow_exception(of_client);
    } catch (const async::SystemError& failure) {
      return failure.what();
    }
    return "";
  }

  net::io_context io;
  net::ssl::context server_context{net::ssl::context::tls_server};
  net::ssl::context client_context{net::ssl::context::tls_client};
  std::optional<Secure> server;
  std::optional<Secure> client;
};

TEST_F(AsioTls, CarriesBytesAndShutsDown) {
  ASSERT_EQ(shake_hands(true, "node7"), "");
  const ConstBytes sent = payload(1, 600'000);
  Scratch got(sent.size());
  Answer written;
  Answer read;
  net::async_write(*client, view(sent), written.handler());
  net::async_read(*server, net::buffer(got), read.handler());
  io.run();
  EXPECT_EQ(written.code, success);
  require_same(ConstBytes(got.data(), read.size), sent);
  together({[&] { client->shutdown(); }, [&] { server->shutdown(); }});
}

TEST_F(AsioTls, RefusesAnUntrustedCertificate) {
  require_mention(shake_hands(false, "node7"), "certificate verify failed");
}

TEST_F(AsioTls, RefusesAnotherName) {
  require_mention(shake_hands(true, "node8"), "certificate verify failed");
}

}  // namespace
}  // namespace hawser::test
