// job/attributes.h: the names of job and machine attributes, as HTCondor spells them.
#pragma once

#include "classad/name.h"

namespace gleaner::job::attr {

// Who and what.
inline const classad::Name kClusterId{"ClusterId"};
inline const classad::Name kProcId{"ProcId"};
inline const classad::Name kGlobalJobId{"GlobalJobId"};
inline const classad::Name kMyType{"MyType"};
inline const classad::Name kTargetType{"TargetType"};
inline const classad::Name kOwner{"Owner"};
inline const classad::Name kUser{"User"};
inline const classad::Name kQDate{"QDate"};
inline const classad::Name kJobUniverse{"JobUniverse"};
inline const classad::Name kJobBatchName{"JobBatchName"};
inline const classad::Name kJobBatchId{"JobBatchId"};
inline const classad::Name kJobDescription{"JobDescription"};
inline const classad::Name kJobPrio{"JobPrio"};
inline const classad::Name kTotalSubmitProcs{"TotalSubmitProcs"};
inline const classad::Name kCondorVersion{"CondorVersion"};
inline const classad::Name kCondorPlatform{"CondorPlatform"};
inline const classad::Name kAccountingGroup{"AccountingGroup"};
inline const classad::Name kAcctGroup{"AcctGroup"};
inline const classad::Name kAcctGroupUser{"AcctGroupUser"};
inline const classad::Name kConcurrencyLimits{"ConcurrencyLimits"};
inline const classad::Name kDAGManJobId{"DAGManJobId"};
inline const classad::Name kDAGNodeName{"DAGNodeName"};
inline const classad::Name kDAGManNodesLog{"DAGManNodesLog"};
inline const classad::Name kDAGManNodesMask{"DAGManNodesMask"};
inline const classad::Name kJobMaterializeLimit{"JobMaterializeLimit"};
inline const classad::Name kJobMaterializeMaxIdle{"JobMaterializeMaxIdle"};

// The program. job/arguments.h decodes the arguments and the environment.
inline const classad::Name kCmd{"Cmd"};
inline const classad::Name kArgs{"Args"};
inline const classad::Name kArguments{"Arguments"};
inline const classad::Name kEnv{"Env"};
inline const classad::Name kEnvironment{"Environment"};
inline const classad::Name kIwd{"Iwd"};
inline const classad::Name kIn{"In"};
inline const classad::Name kOut{"Out"};
inline const classad::Name kErr{"Err"};
inline const classad::Name kJarFiles{"JarFiles"};
inline const classad::Name kJavaVMArgs{"JavaVMArgs"};
inline const classad::Name kJavaVMArguments{"JavaVMArguments"};
inline const classad::Name kCoreSize{"CoreSize"};
inline const classad::Name kStackSize{"StackSize"};
inline const classad::Name kKillSig{"KillSig"};
inline const classad::Name kRemoveKillSig{"RemoveKillSig"};
inline const classad::Name kHoldKillSig{"HoldKillSig"};
inline const classad::Name kKillSigTimeout{"KillSigTimeout"};
inline const classad::Name kWantGracefulRemoval{"WantGracefulRemoval"};

// The event log and mail.
inline const classad::Name kUserLog{"UserLog"};
inline const classad::Name kSubmitEventNotes{"SubmitEventNotes"};
inline const classad::Name kSubmitEventUserNotes{"SubmitEventUserNotes"};
inline const classad::Name kJobNotification{"JobNotification"};
inline const classad::Name kNotifyUser{"NotifyUser"};
inline const classad::Name kEmailAttributes{"EmailAttributes"};

// Matching.
inline const classad::Name kRequirements{"Requirements"};
inline const classad::Name kRank{"Rank"};
inline const classad::Name kRequestCpus{"RequestCpus"};
inline const classad::Name kRequestMemory{"RequestMemory"};
inline const classad::Name kRequestDisk{"RequestDisk"};
inline const classad::Name kRequestGPUs{"RequestGPUs"};
inline const classad::Name kRequireGPUs{"RequireGPUs"};
inline const classad::Name kGPUsMinCapability{"GPUsMinCapability"};
inline const classad::Name kGPUsMaxCapability{"GPUsMaxCapability"};
inline const classad::Name kGPUsMinMemory{"GPUsMinMemory"};
inline const classad::Name kGPUsMinRuntime{"GPUsMinRuntime"};
inline const classad::Name kMinHosts{"MinHosts"};
inline const classad::Name kMaxHosts{"MaxHosts"};
inline const classad::Name kCurrentHosts{"CurrentHosts"};
inline const classad::Name kJobLeaseDuration{"JobLeaseDuration"};
inline const classad::Name kJobMaxVacateTime{"JobMaxVacateTime"};
inline const classad::Name kMaxJobRetirementTime{"MaxJobRetirementTime"};

// File transfer.
inline const classad::Name kShouldTransferFiles{"ShouldTransferFiles"};
inline const classad::Name kWhenToTransferOutput{"WhenToTransferOutput"};
inline const classad::Name kTransferExecutable{"TransferExecutable"};
inline const classad::Name kTransferIn{"TransferIn"};
inline const classad::Name kTransferOut{"TransferOut"};
inline const classad::Name kTransferErr{"TransferErr"};
inline const classad::Name kTransferInput{"TransferInput"};
inline const classad::Name kTransferInputMethods{"TransferInputMethods"};  // The schemes of its URLs.
inline const classad::Name kTransferOutput{"TransferOutput"};
inline const classad::Name kTransferOutputRemaps{"TransferOutputRemaps"};
inline const classad::Name kTransferCheckpoint{"TransferCheckpoint"};
inline const classad::Name kTransferInputSizeMB{"TransferInputSizeMB"};
inline const classad::Name kPreserveRelativePaths{"PreserveRelativePaths"};
inline const classad::Name kMaxTransferInputMB{"MaxTransferInputMB"};
inline const classad::Name kMaxTransferOutputMB{"MaxTransferOutputMB"};
inline const classad::Name kStreamOut{"StreamOut"};
inline const classad::Name kStreamErr{"StreamErr"};
inline const classad::Name kTransferringInput{"TransferringInput"};
inline const classad::Name kTransferringOutput{"TransferringOutput"};
inline const classad::Name kBytesSent{"BytesSent"};
inline const classad::Name kBytesRecvd{"BytesRecvd"};

// Checkpoints.
inline const classad::Name kSubmitHostPaths{"SubmitHostPaths"};
inline const classad::Name kAcceptFileChanges{"AcceptFileChanges"};
inline const classad::Name kCheckpointInterval{"CheckpointInterval"};
inline const classad::Name kSuccessCheckpointExitCode{"SuccessCheckpointExitCode"};
inline const classad::Name kSuccessCheckpointExitBySignal{"SuccessCheckpointExitBySignal"};
inline const classad::Name kSuccessCheckpointExitSignal{"SuccessCheckpointExitSignal"};
inline const classad::Name kWantFTOnCheckpoint{"WantFTOnCheckpoint"};
inline const classad::Name kNumCkpts{"NumCkpts"};
inline const classad::Name kNumRestarts{"NumRestarts"};
inline const classad::Name kLastCkptTime{"LastCkptTime"};
inline const classad::Name kCommittedTime{"CommittedTime"};

// Policy.
inline const classad::Name kPeriodicHold{"PeriodicHold"};
inline const classad::Name kPeriodicHoldReason{"PeriodicHoldReason"};
inline const classad::Name kPeriodicHoldSubCode{"PeriodicHoldSubCode"};
inline const classad::Name kPeriodicRelease{"PeriodicRelease"};
inline const classad::Name kPeriodicRemove{"PeriodicRemove"};
inline const classad::Name kPeriodicVacate{"PeriodicVacate"};
inline const classad::Name kOnExitRemove{"OnExitRemove"};
inline const classad::Name kOnExitHold{"OnExitHold"};
inline const classad::Name kOnExitHoldReason{"OnExitHoldReason"};
inline const classad::Name kOnExitHoldSubCode{"OnExitHoldSubCode"};
inline const classad::Name kLeaveJobInQueue{"LeaveJobInQueue"};
inline const classad::Name kJobMaxRetries{"JobMaxRetries"};
inline const classad::Name kJobSuccessExitCode{"JobSuccessExitCode"};
inline const classad::Name kRetryRequestMemory{"RetryRequestMemory"};
inline const classad::Name kAllowedJobDuration{"AllowedJobDuration"};
inline const classad::Name kAllowedExecuteDuration{"AllowedExecuteDuration"};
inline const classad::Name kDeferralTime{"DeferralTime"};
inline const classad::Name kDeferralWindow{"DeferralWindow"};
inline const classad::Name kDeferralPrepTime{"DeferralPrepTime"};
inline const classad::Name kCronMinute{"CronMinute"};
inline const classad::Name kCronHour{"CronHour"};
inline const classad::Name kCronDayOfMonth{"CronDayOfMonth"};
inline const classad::Name kCronMonth{"CronMonth"};
inline const classad::Name kCronDayOfWeek{"CronDayOfWeek"};

// State.
inline const classad::Name kJobStatus{"JobStatus"};
inline const classad::Name kLastJobStatus{"LastJobStatus"};
inline const classad::Name kEnteredCurrentStatus{"EnteredCurrentStatus"};
inline const classad::Name kCompletionDate{"CompletionDate"};
inline const classad::Name kHoldReason{"HoldReason"};
inline const classad::Name kHoldReasonCode{"HoldReasonCode"};
inline const classad::Name kHoldReasonSubCode{"HoldReasonSubCode"};
inline const classad::Name kLastHoldReason{"LastHoldReason"};
inline const classad::Name kLastHoldReasonCode{"LastHoldReasonCode"};
inline const classad::Name kLastHoldReasonSubCode{"LastHoldReasonSubCode"};
inline const classad::Name kNumHolds{"NumHolds"};
inline const classad::Name kNumSystemHolds{"NumSystemHolds"};
inline const classad::Name kReleaseReason{"ReleaseReason"};
inline const classad::Name kRemoveReason{"RemoveReason"};
inline const classad::Name kVacateReason{"VacateReason"};
inline const classad::Name kLastVacateTime{"LastVacateTime"};

// Runs.
inline const classad::Name kRemoteHost{"RemoteHost"};
inline const classad::Name kLastRemoteHost{"LastRemoteHost"};
inline const classad::Name kNumJobStarts{"NumJobStarts"};
inline const classad::Name kNumJobCompletions{"NumJobCompletions"};
inline const classad::Name kNumJobMatches{"NumJobMatches"};
inline const classad::Name kNumJobReconnects{"NumJobReconnects"};
inline const classad::Name kNumShadowStarts{"NumShadowStarts"};
inline const classad::Name kNumShadowExceptions{"NumShadowExceptions"};
inline const classad::Name kJobRunCount{"JobRunCount"};
inline const classad::Name kJobStartDate{"JobStartDate"};
inline const classad::Name kJobCurrentStartDate{"JobCurrentStartDate"};
inline const classad::Name kJobLastStartDate{"JobLastStartDate"};
inline const classad::Name kJobCurrentStartExecutingDate{"JobCurrentStartExecutingDate"};
inline const classad::Name kShadowBday{"ShadowBday"};
inline const classad::Name kLastMatchTime{"LastMatchTime"};
inline const classad::Name kLastRejMatchReason{"LastRejMatchReason"};
inline const classad::Name kExitBySignal{"ExitBySignal"};
inline const classad::Name kExitCode{"ExitCode"};
inline const classad::Name kExitSignal{"ExitSignal"};
inline const classad::Name kExitStatus{"ExitStatus"};
inline const classad::Name kExitReason{"ExitReason"};
inline const classad::Name kJobCoreDumped{"JobCoreDumped"};
inline const classad::Name kTotalSuspensions{"TotalSuspensions"};
inline const classad::Name kLastSuspensionTime{"LastSuspensionTime"};
inline const classad::Name kCumulativeSuspensionTime{"CumulativeSuspensionTime"};

// Usage.
inline const classad::Name kRemoteUserCpu{"RemoteUserCpu"};
inline const classad::Name kRemoteSysCpu{"RemoteSysCpu"};
inline const classad::Name kCumulativeRemoteUserCpu{"CumulativeRemoteUserCpu"};
inline const classad::Name kCumulativeRemoteSysCpu{"CumulativeRemoteSysCpu"};
inline const classad::Name kRemoteWallClockTime{"RemoteWallClockTime"};
inline const classad::Name kLastRemoteWallClockTime{"LastRemoteWallClockTime"};
inline const classad::Name kCumulativeSlotTime{"CumulativeSlotTime"};
inline const classad::Name kCpusUsage{"CpusUsage"};
inline const classad::Name kMemoryUsage{"MemoryUsage"};
inline const classad::Name kResidentSetSize{"ResidentSetSize"};
inline const classad::Name kImageSize{"ImageSize"};
inline const classad::Name kExecutableSize{"ExecutableSize"};
inline const classad::Name kDiskUsage{"DiskUsage"};
inline const classad::Name kCpusProvisioned{"CpusProvisioned"};
inline const classad::Name kMemoryProvisioned{"MemoryProvisioned"};
inline const classad::Name kDiskProvisioned{"DiskProvisioned"};
inline const classad::Name kGPUsProvisioned{"GPUsProvisioned"};

// Machines.
inline const classad::Name kName{"Name"};
inline const classad::Name kMachine{"Machine"};
inline const classad::Name kMyAddress{"MyAddress"};
inline const classad::Name kState{"State"};
inline const classad::Name kActivity{"Activity"};
inline const classad::Name kEnteredCurrentState{"EnteredCurrentState"};
inline const classad::Name kEnteredCurrentActivity{"EnteredCurrentActivity"};
inline const classad::Name kStart{"Start"};
inline const classad::Name kCpus{"Cpus"};
inline const classad::Name kMemory{"Memory"};
inline const classad::Name kDisk{"Disk"};
inline const classad::Name kGPUs{"GPUs"};
inline const classad::Name kTotalCpus{"TotalCpus"};
inline const classad::Name kTotalMemory{"TotalMemory"};
inline const classad::Name kTotalDisk{"TotalDisk"};
inline const classad::Name kTotalGPUs{"TotalGPUs"};
inline const classad::Name kTotalSlotCpus{"TotalSlotCpus"};
inline const classad::Name kMachineResources{"MachineResources"};
inline const classad::Name kSlotID{"SlotID"};
inline const classad::Name kSlotType{"SlotType"};
inline const classad::Name kPartitionableSlot{"PartitionableSlot"};
inline const classad::Name kDynamicSlot{"DynamicSlot"};
inline const classad::Name kArch{"Arch"};
inline const classad::Name kOpSys{"OpSys"};
inline const classad::Name kFileSystemDomain{"FileSystemDomain"};
inline const classad::Name kUidDomain{"UidDomain"};
inline const classad::Name kHasFileTransfer{"HasFileTransfer"};
inline const classad::Name kHasFileTransferPluginMethods{"HasFileTransferPluginMethods"};
inline const classad::Name kHasJava{"HasJava"};
inline const classad::Name kHasCheckpointing{"HasCheckpointing"};
inline const classad::Name kLoadAvg{"LoadAvg"};
inline const classad::Name kKeyboardIdle{"KeyboardIdle"};
inline const classad::Name kConsoleIdle{"ConsoleIdle"};
inline const classad::Name kRemoteOwner{"RemoteOwner"};
inline const classad::Name kRemoteUser{"RemoteUser"};
inline const classad::Name kJobId{"JobId"};
inline const classad::Name kCurrentRank{"CurrentRank"};
inline const classad::Name kCondorScratchDir{"CondorScratchDir"};
inline const classad::Name kLastHeardFrom{"LastHeardFrom"};

}  // namespace gleaner::job::attr
