// The constants that are judgements: chosen by reasoning, since no data fits them. Each has its
// unit and its reason. The priors of the cost model, which training then scales, are with that
// model.
#pragma once

#include <cstddef>

namespace wavecast::judged {

// ---- Reading a measurement ----

/// Measured over modelled time, or its inverse, beyond which the input's unit is doubted. Seconds
/// or microseconds given as milliseconds are off by 1,000, and this is about the root of that.
inline constexpr double kImplausibleRatio = 30;

/// A call between two events that is shorter than this may have waited for its own launch.
inline constexpr double kSlowestLaunchMs = 0.07;

/// Of such a call, this multiple of its modelled time is taken to be kernels, and the rest waiting.
/// Both were set once, after a look at the errors between pairs of GPUs.
inline constexpr double kMostKernelRatio = 1.25;

/// A stream that stands still for longer, with a kernel ready, runs work that the profiler missed.
/// Starting a kernel takes a few microseconds.
inline constexpr double kLongestGapMs = 0.05;

/// Host work that goes on for longer without a launch prepares the batch. An op takes the host tens
/// of microseconds.
inline constexpr double kLoadingMs = 5;

// ---- A step that `track` timed with and without the profiler ----

/// Two runs of the same kernels differ by this share, which must not be blamed on the host.
inline constexpr double kKernelNoiseShare = 0.02;

/// A difference that would leave the host less than this share is not the profiler's doing.
inline constexpr double kLeastHostShare = 0.2;

/// A replay that misses the stopwatch by more than this share gets a warning.
inline constexpr double kNotableMissShare = 0.1;

// ---- bfloat16 on a GPU that has no hardware for it ----

/// The rate of its products over float32's. cuBLAS has tuned kernels for float32, but for this type
/// only a generic one that converts as it loads, and PyTorch runs convolutions through that too,
/// not through cuDNN. None of the measurements is of such a kernel.
inline constexpr double kEmulatedRateShare = 0.5;

/// The standard deviation of the logarithm of that share: from 0.3 to 0.8, four times in five.
inline constexpr double kEmulatedSigma = 0.35;

// ---- Ranges: standard deviations of log(real / predicted) ----

/// No step is surer than this, even on the GPU that it was measured on.
inline constexpr double kLeastSigma = 0.01;

/// One op, run again on the same GPU.
inline constexpr double kRepeatRunSigma = 0.03;

/// What a class of kernel adds if no GPU has measured it, so that no residual speaks for it.
inline constexpr double kNeverMeasuredSigma = 0.15;

/// What the efficient attention backend adds on a later generation where nobody measured it. It is
/// Ampere's code, and is taken to gain from SMs and clocks alone, but nothing keeps it that fast.
inline constexpr double kOldCodeSigma = 0.4;

/// A library's op that is scaled as a typical one, for want of shapes: the part that all such ops
/// share, and each one's own.
inline constexpr double kNoShapesSharedSigma = 0.12;
inline constexpr double kNoShapesOwnSigma = 0.25;

/// The same for an op that is not known at all, which may not be bound by memory.
inline constexpr double kGuessSharedSigma = 0.35;
inline constexpr double kGuessOwnSigma = 0.5;

/// A capture at another batch or precision. Tests hold it within 3% and 10% of a fresh one.
inline constexpr double kOtherBatchSigma = 0.05;
inline constexpr double kOtherPrecisionSigma = 0.1;

/// Checkpointing that a pass added. Tests hold it within 3% of a fresh capture.
inline constexpr double kCheckpointingSigma = 0.03;

/// A step under torch.compile, whose kernels Inductor chooses and tunes: inference, on which the
/// rates are fitted, and training, which only a few runs check.
inline constexpr double kCompiledSigma = 0.1;
inline constexpr double kCompiledTrainingSigma = 0.15;

/// A factor on those for other sources, which say less about their tensors.
inline constexpr double kWithoutTensorsFactor = 2;

/// How a recorded host varies from step to step.
inline constexpr double kRecordedHostSigma = 0.05;

/// The least that a host's work may be without one of the profiler's options, as a share of what it
/// is with it. Tracing every Python call can double its time; the others add to each op.
inline constexpr double kHostShareWithoutStack = 0.5;
inline constexpr double kHostShareWithoutShapes = 0.85;
inline constexpr double kHostShareWithoutMemory = 0.9;

/// The same for a step that held start-up: caches are cold, and not all one-off work shows.
inline constexpr double kHostShareWhenWarm = 0.7;

/// Where a prediction lacks more of the step, it cannot be set against the measured one.
inline constexpr double kMostLeftOutShare = 0.25;

/// A step's modelled host time on a machine of known speed. Python's work between ops differs from
/// model to model.
inline constexpr double kOpMixSigma = 0.15;

// ---- Copies between the host and the GPU ----

/// Of the link's peak, for pinned memory. Packets' headers take the rest.
inline constexpr double kPinnedLinkShare = 0.8;

// ---- torch.compile ----

/// The nodes in Inductor's graph for each op that launches a kernel: views, weights, and the parts
/// that it decomposes norms and activations into.
inline constexpr double kGraphNodesPerOp = 4;

// ---- What a step achieves ----

/// A layer is checkpointed if backward repeats more than this share of its forward ops. A
/// checkpoint repeats most, and autograd's formulas equal one or two by chance.
inline constexpr double kLeastRecomputedShare = 0.25;

/// Below this modelled share, the guessed ops may hold so many FLOPs that no rate is shown.
inline constexpr double kLeastModelledShare = 0.9;

// ---- What would make a step faster ----

/// A smaller speed-up is lost in how steps vary, and is not suggested.
inline constexpr double kLeastSpeedup = 1.01;

/// CUDA graphs constrain a program, so they are tried only if the GPU waits for launches for this
/// share of the step.
inline constexpr double kLeastShareForGraphs = 0.05;

/// The standard deviation of the time that a change saves, as a share of it. Two kernels of one
/// class on one GPU miss their models by about so much.
inline constexpr double kSavingSigma = 0.15;

/// A GPU is a class faster if its memory has this multiple of another's bandwidth, and its tensor
/// cores at least this multiple of the rate. Generations differ by 2 or more.
inline constexpr double kNextClassFactor = 1.4;

// ---- Memory: each on the safe side of what is usual ----

/// NCCL's buffers.
inline constexpr double kNcclGb = 0.5;

/// Of the usable memory. Above it, a step whose allocator wastes twice the usual fits only if that
/// can give its blocks back.
inline constexpr double kSafeMemoryShare = 0.9;

// ---- Several GPUs ----

/// The units that FSDP wraps in a step with neither layers nor attentions. Few, so that memory errs
/// upwards.
inline constexpr std::size_t kUnitsWithoutLayers = 8;

/// The factor between the weights that ops' shapes show and the parameters' known size, up to which
/// those shapes say when the gradients are ready. Autocast alone makes it 2.
inline constexpr double kMostShapesMismatch = 3;

/// Factors from a collective's time to either end of its range: on a measured NVLink system or at a
/// given bus bandwidth, on another NVLink system, and on PCIe or any network.
inline constexpr double kKnownLinkMargin = 1.15;
inline constexpr double kBorrowedLinkMargin = 1.4;
inline constexpr double kUnknownLinkMargin = 1.5;

/// Of the time that a collective runs beside computation, the share that computation loses. On
/// NVLink NCCL holds 16 to 32 of some 120 SMs, and on PCIe 2 to 4 fill the link.
inline constexpr double kNvlinkOverlapShare = 0.2;
inline constexpr double kPcieOverlapShare = 0.04;

/// How the speeds of a job's GPUs differ, as a standard deviation. Chips at one power limit reach
/// clocks that are a few percent apart.
inline constexpr double kRankSigma = 0.01;

/// Of the memory's peak bandwidth, for copies into and out of the collectives' buffers.
inline constexpr double kBufferCopyShare = 0.7;

/// What FSDP's hook around one collective costs the host, in plain ops. It is Python that
/// allocates, switches streams, records events and visits each of the unit's weights.
inline constexpr double kHookOps = 15;

/// What a strategy that few published runs check adds to the standard deviation of a step's log.
/// Libraries differ in what they overlap, and in the types that they exchange.
inline constexpr double kUncheckedLayoutSigma = 0.1;

// ---- Ties between a plan's options ----

/// Of the variance of the surer option's error, the share that the other has too. On one GPU, other
/// counts and layouts run nearly the same kernels. Between GPUs, what is shared is how far the
/// model misjudges this workload's ops and software anywhere.
inline constexpr double kSharedOnOneGpu = 0.9;
inline constexpr double kSharedBetweenGpus = 0.5;

/// Within this many deviations of their difference, two options swap places one time in four.
inline constexpr double kTieSigmas = 0.674;

}  // namespace wavecast::judged
