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
constexpr int kMostSweeps = 2000;
constexpr int kMostDimension = 256;

constexpr int kMostConnections = 256;
/// Of all specifications that are arriving, waiting or at work.
constexpr std::size_t kMostHeldBytes = std::size_t{256} << 20;
/// Of each kind, that are waiting or at work. They add up to fewer than the connections, so that some of
/// those can always be cut.
constexpr int kMostReads = 128, kMostWrites = 64, kMostLargeSearches = 16, kMostSubspaceSearches = 16;
/// Of the reads, that have outlasted a slice and hold their memory while they wait for the next.
constexpr int kMostPaused = 32;
/// From these on, a search is a large one.
constexpr std::size_t kLargeSpecBytes = std::size_t{1} << 20;
constexpr int kLargeShortlist = 100;
constexpr int kMostUploadsOfSite = 8;

constexpr int kIdleSeconds = 20;
constexpr int kHeaderSeconds = 10;
constexpr int kSpecSeconds = 30;
/// Also of a download.
constexpr int kUploadSeconds = 300;
/// Of waiting and work together, after a request has arrived.
constexpr int kWorkSeconds = 60;

}  // namespace hetra::server
