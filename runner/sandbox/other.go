//go:build !linux

package sandbox

import (
	"errors"
	"time"
)

// CheckAvailable returns an error, because this OS cannot enforce a Policy.
func CheckAvailable() error { return errors.New("only Linux has Landlock") }

// CanRestrictSockets returns false, because this OS has no sandbox.
func CanRestrictSockets() bool { return false }

// ProtectProcess does nothing, because this OS has no sandbox.
func ProtectProcess() error { return nil }

func startConfined(Policy, func() error) error { return CheckAvailable() }

// adoptOrphans does nothing on this OS, so only the program's process group is killed.
func adoptOrphans() error { return nil }

func listChildren() []int { return nil }

// abortStalledConnections does nothing, because this OS gives no access to a child's sockets.
func abortStalledConnections(int, time.Duration) {}
