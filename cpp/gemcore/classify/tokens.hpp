// Tokens: the categories, words and sparse cells that have no input of their own.
//
// A token is one cell of a raw row, in the payload of a NaN. Whatever stores, delays or widens rows
// therefore carries it along, and whatever reads inputs takes it for an absent value.
// data/tokens.py writes them.
#pragma once

#include <bit>
#include <cstdint>

namespace gemcore {

// From the lowest bit: the hash, the column, whether it is only a part of its cell, and the top
// half of a float that is its value.
inline constexpr int kHashBits = 27, kColumnBits = 7, kKeyBits = kHashBits + kColumnBits + 1;

struct Token {
  std::uint64_t bits;

  explicit Token(double cell) : bits(std::bit_cast<std::uint64_t>(cell)) {}
  bool is_valid() const { return (bits >> 51 == 0xfff) & ((bits >> kKeyBits & 0x7fff) != 0); }
  bool is_part() const { return bits >> (kKeyBits - 1) & 1; }
  std::int64_t key() const { return bits & ((1ULL << kKeyBits) - 1); }
  float value() const { return std::bit_cast<float>(std::uint32_t(bits >> kKeyBits) << 16); }
};

}  // namespace gemcore
