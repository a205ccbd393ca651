package pullrequest

import (
	"terrace/internal/gitid"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// AuditAction is the kind of an AuditEntry.
type AuditAction string

// Audit actions. Their values are stored.
const (
	AuditPlanned      AuditAction = "planned"
	AuditApplyStarted AuditAction = "apply began"
	AuditApplied      AuditAction = "applied"
	AuditApplyFailed  AuditAction = "apply failed"
	AuditInterrupted  AuditAction = "interrupted"
	AuditRejected     AuditAction = "refused"
	AuditEmergency    AuditAction = "emergency"
	AuditSkipped      AuditAction = "skipped"
	AuditWaived       AuditAction = "waived"
	AuditUnlocked     AuditAction = "unlocked"
	AuditCancelled    AuditAction = "cancelled"
	AuditForkTrusted  AuditAction = "trusted fork"
	AuditFrozen       AuditAction = "frozen"
	AuditUnfrozen     AuditAction = "thawed"
)

// AuditEntry is one record of the audit log.
type AuditEntry struct {
	Action    AuditAction
	Unit      unit.ID
	Actor     string
	Approvers []string
	Head      gitid.Commit
	Run       rollout.RunID
	Detail    string
	// Rejection is set for AuditRejected. The caller describes it in Detail before it saves the entry.
	Rejection Reason
}

func (s *State) addAuditEntry(entry AuditEntry) {
	if entry.Head == "" {
		entry.Head = s.Snapshot.PullRequest.Head
	}
	s.Effects.Audit = append(s.Effects.Audit, entry)
}
