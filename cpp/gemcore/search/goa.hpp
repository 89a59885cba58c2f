// Grasshopper swarms. Positions lie in the unit cube, one agent to a row.
#pragma once

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// s(r) = amplitude * exp(-r / length) - exp(-r): agents repel when near and attract when far.
struct SocialLaw {
  double amplitude;
  double length;
};

// Row i is the sum over j of s(r) times the unit vector from agent i to agent j, where r maps the
// distances that the cube allows onto [1, 4].
Matrix social_forces(const MatrixView& positions, SocialLaw law, int threads);

// Standard GOA: every agent lands near `best`, displaced by its social force.
Matrix goa_move(const MatrixView& positions, const VectorView& best, double attraction,
                SocialLaw law, int threads);

// DGOA: every agent steps from where it is, pulled toward `best` and pushed by its social force.
Matrix dgoa_move(const MatrixView& positions, const VectorView& best, double step,
                 double attraction, SocialLaw law, int threads);

}  // namespace gemcore
