// What the file readers accept at most. Each limit is far above any real file, and low enough that
// a file past it is refused quickly and in less than a gigabyte of memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wavecast::limits {

constexpr std::size_t kMiB = std::size_t{1} << 20;

/// Of any file, after decompression.
constexpr std::uint64_t kFileBytes = std::uint64_t{64} << 30;

/// Of an op table or workload file, which are read whole.
constexpr std::size_t kTextBytes = 256 * kMiB;

/// Of a config.json. One that names 20,000 labels takes 2 MiB.
constexpr std::size_t kConfigBytes = 8 * kMiB;

/// Checked once kTextBytes have come out. Traces shrink 10 to 40 times, and repetition 200 or more.
constexpr std::uint64_t kCompressionRatio = 150;

/// Of one event or metadata entry of a trace, and of any string in a trace or workload file.
constexpr std::size_t kJsonValueBytes = 16 * kMiB;

/// Within one event or metadata entry of a trace. The shapes of a tensor list are 5 deep.
constexpr std::size_t kJsonDepth = 64;

/// In one workload file, whose JSON tree takes about 80 bytes for each. An op has about 50.
constexpr std::size_t kWorkloadValues = 8'000'000;

/// Of the records kept from a trace, which take about a tenth of its size. While their lists
/// grow, they take up to three times this.
constexpr std::size_t kTraceRecordBytes = 300 * kMiB;

/// Given up in one trace.
constexpr std::int64_t kDamagedEvents = 2'000'000;

/// Of one tensor, blocks of one launch or calls of one op: where doubles stop counting exactly.
constexpr std::int64_t kCount = std::int64_t{1} << 53;

/// Of one event or call: 11 days.
constexpr double kTimeMs = 1e9;

/// Of a step's total or a kernel's metric: products of such numbers stay finite.
constexpr double kTotal = 1e30;

constexpr std::size_t kCsvColumns = 16'384;  // As many as a spreadsheet has.
constexpr std::size_t kCsvCellBytes = kMiB;

/// In one op table.
constexpr std::size_t kTableRows = 1'200'000;
constexpr std::size_t kTableItems = 6'000'000;  // Tensors and arguments.
constexpr std::size_t kTensorRank = 64;         // As in ATen's reductions.

}  // namespace wavecast::limits
