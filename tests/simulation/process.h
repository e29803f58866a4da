#pragma once

#include <memory>

#include "tests/simulation/world.h"

namespace leveret::simulation {

// A handle to one run of a node's program. Its events wait while it is paused, and are dropped once it has ended.
class Process {
 public:
  Process(World& world, std::size_t machine) : state_(std::make_shared<State>(State{world, machine})) {}

  [[nodiscard]] World& world() const { return state_->world; }
  [[nodiscard]] std::size_t machine() const { return state_->machine; }
  [[nodiscard]] bool has_ended() const { return state_->has_ended; }
  [[nodiscard]] bool is_paused() const { return world().now() < state_->paused_until; }

  // The events that waited for a pause run in any order, so a source that promises order must keep its own queue.
  void after(Milliseconds delay, World::Action action) const {
    world().after(delay, [self = *this, action = std::move(action)]() mutable {
      if (self.has_ended()) return;
      if (!self.is_paused()) return action();
      World& world = self.world();
      self.after(self.state_->paused_until - world.now() + world.up_to(30ms), std::move(action));
    });
  }
  void pause(Milliseconds time) const { state_->paused_until = std::max(state_->paused_until, world().now() + time); }
  void end() const { state_->has_ended = true; }

 private:
  struct State {
    World& world;
    std::size_t machine;
    Milliseconds paused_until{};
    bool has_ended = false;
  };

  std::shared_ptr<State> state_;
};

}  // namespace leveret::simulation
