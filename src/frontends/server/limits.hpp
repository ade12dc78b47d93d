// What a server refuses. docs/how-to/serve.md lists these.
#pragma once

#include <cstddef>

namespace hetra::server {

constexpr std::size_t kMostSpecBytes = std::size_t{8} << 20;
/// Of a model with its specification.
constexpr std::size_t kMostUploadBytes = std::size_t{256} << 20;
/// Of a specification. A search takes time in the product of the user's points and the learnwares'.
constexpr int kMostPoints = 1000;
constexpr int kMostShortlist = 256;

constexpr int kMostConnections = 256;
/// That are arriving, waiting or at work.
constexpr int kMostRequests = 32;
constexpr int kMostUploads = 8;

constexpr int kIdleSeconds = 20;
constexpr int kSpecSeconds = 30;
constexpr int kUploadSeconds = 300;
/// Of waiting and work together, after a request has arrived.
constexpr int kWorkSeconds = 60;

}  // namespace hetra::server
