package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// CheckAvailable returns an error if this machine cannot enforce a Policy.
func CheckAvailable() error {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		return fmt.Errorf("the kernel does not offer Landlock: %w", err)
	}
	const minABI = 2 // The first that lets a process move files between directories.
	if version < minABI {
		return fmt.Errorf("the kernel's Landlock ABI version is %d (expected %d or later)", version, minABI)
	}
	return nil
}

// CanRestrictSockets reports whether a Policy also blocks connections to Unix sockets in hidden directories.
func CanRestrictSockets() bool {
	const resolveUnixABI = 9
	version, err := ll.LandlockGetABIVersion()
	return err == nil && version >= resolveUnixABI
}

// ProtectProcess prevents other processes of the same user from tracing this one or reading its memory, environment and
// open files.
func ProtectProcess() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// startConfined calls start on a thread restricted by policy, so that the child process inherits the restriction. The
// other threads stay outside the sandbox, where the child cannot signal them. The thread exits when start returns.
func startConfined(policy Policy, start func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread represents the process and never exits. Keeping it locked makes the recursive call use another
			// thread.
			defer runtime.UnlockOSThread()
			result <- startConfined(policy, start)
			return
		}
		if err := restrictThread(policy); err != nil {
			result <- fmt.Errorf("enter the sandbox: %w", err)
			return
		}
		result <- start()
	}()
	return <-result
}

func restrictThread(policy Policy) error {
	if err := CheckAvailable(); err != nil {
		return err
	}
	config := landlock.V9.BestEffort()
	config.HandledAccessNet = 0 // Runs need network access to cloud APIs.
	ruleset, flags, err := config.NewRulesetFD(buildRules(policy)...)
	if err != nil {
		return fmt.Errorf("build the Landlock ruleset: %w", err)
	}
	defer unix.Close(ruleset)

	// With no_new_privs, even root cannot regain capabilities through exec.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if version, _ := ll.LandlockGetABIVersion(); version < truncateABI {
		if err := denyUncheckedTruncation(); err != nil {
			return fmt.Errorf("restrict truncation: %w", err)
		}
	}
	var emptyCapabilities [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &emptyCapabilities[0]); err != nil {
		return os.NewSyscallError("capset", err)
	}
	return os.NewSyscallError("landlock_restrict_self", ll.LandlockRestrictSelf(ruleset, flags))
}

func buildRules(policy Policy) []landlock.Rule {
	// Root owns the block devices, and could read every file through them.
	hiddenPaths := append(slices.Clone(policy.HiddenPaths), "/dev")
	rules := []landlock.Rule{
		landlock.RWFiles("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom").IgnoreIfMissing(),
	}
	for _, pathGrant := range computeGrants(append([]string{"/"}, policy.ReadablePaths...), hiddenPaths) {
		rule := landlock.ROFiles(pathGrant.path)
		if pathGrant.isDir {
			rule = landlock.RODirs(pathGrant.path)
		}
		rules = append(rules, rule.WithResolveUnix().IgnoreIfMissing())
	}
	for _, pathGrant := range computeGrants(policy.WritablePaths, hiddenPaths) {
		rule := landlock.RWFiles(pathGrant.path)
		if pathGrant.isDir {
			rule = landlock.RWDirs(pathGrant.path).WithRefer()
		}
		rules = append(rules, rule.WithResolveUnix().IgnoreIfMissing())
	}
	return rules
}
