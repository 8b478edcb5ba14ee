// Many HTTP requests at once to one address. It hides Asio and Beast, which are slow to compile.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace grposim::http {

struct Address {
  std::string host;
  std::string port;
  std::string path;  ///< Without a slash at its end.

  /// Takes `http://host:port/path`, or the same without the scheme. Throws InputError, which never repeats a password.
  static Address parse(std::string_view url);
  std::string authority() const;
  /// By its spelling alone, so that asking contacts nothing.
  bool is_loopback() const;
};

struct Request {
  std::string path;
  std::string json;  ///< Posted if there is any.
};

struct Limits {
  double silence_s = 30;  ///< The longest wait for the next whole reply.
  std::size_t reply_bytes = 1 << 20;
};

struct Timing {
  std::vector<double> finished_s;  ///< Since the requests began to be sent, from the first reply to the last.
  double busy_s = 0;               ///< This thread's processor time over that span.
};

class Client {
 public:
  using Receiver = std::function<void(unsigned status, std::string_view body)>;

  /// An empty `key` sends none. Throws InputError where the host is unknown.
  Client(Address address, std::string key, const std::atomic<bool>* stop);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Opens a connection for each request, then sends them all. No redirect is followed. An InputError, a Cancelled or
  /// whatever `receive` throws closes every connection, which is how a server is told to drop a request.
  Timing exchange(std::span<const Request> requests, const Limits& limits, const Receiver& receive);

 private:
  struct Network;
  std::unique_ptr<Network> network_;
};

/// Raises the process's limit on open files as far as needed and allowed, and returns how many connections fit in it.
std::size_t make_room_for(std::size_t connections);

}  // namespace grposim::http
