#pragma once

// The libraries' headers that most files need. The build precompiles them; files still include what they use.

// IWYU pragma: begin_exports
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <format>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <ranges>
#include <roaring/roaring64map.hh>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <variant>
#include <vector>
// IWYU pragma: end_exports
