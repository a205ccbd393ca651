package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// truncateABI is the first Landlock version that restricts truncation.
const truncateABI = 3

// syscallTable contains the architecture-specific values that the truncation filter needs. Both supported architectures
// are little-endian, and have no separate truncate64.
type syscallTable struct {
	arch uint32
	// open is openat again if the architecture has no open. openFlagsIndex is the index of its flags argument.
	open, openFlagsIndex uint32
}

func getSyscallTable() (syscallTable, error) {
	const amd64Open = 2
	switch runtime.GOARCH {
	case "amd64":
		return syscallTable{arch: unix.AUDIT_ARCH_X86_64, open: amd64Open, openFlagsIndex: 1}, nil
	case "arm64":
		return syscallTable{arch: unix.AUDIT_ARCH_AARCH64, open: unix.SYS_OPENAT, openFlagsIndex: 2}, nil
	default:
		return syscallTable{}, fmt.Errorf("on %s the sandbox needs Landlock ABI version %d (Linux 6.2) or later", runtime.GOARCH, truncateABI)
	}
}

// denyUncheckedTruncation installs a seccomp filter on the calling thread, which must have no_new_privs. Before
// truncateABI, Landlock lets a process empty any file that its user owns, such as the encryption key or the embedded
// database. The filter leaves only the ways to truncate that open the file for writing, which Landlock checks.
func denyUncheckedTruncation() error {
	table, err := getSyscallTable()
	if err != nil {
		return err
	}
	filter := table.buildFilter()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	//nolint:gosec // The kernel copies the program before the call returns.
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return os.NewSyscallError("prctl", errno)
	}
	return nil
}

func (t syscallTable) buildFilter() []unix.SockFilter {
	// The offsets are those of struct seccomp_data.
	const numberOffset, archOffset, argsOffset, argSize, x32SyscallBit = 0, 4, 16, 8, 0x40000000
	const allow = unix.SECCOMP_RET_ALLOW
	const deny, unsupported = unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES), unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	exit := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}
	// skipIf skips trueCount instructions if the comparison with value is true, and falseCount otherwise.
	skipIf := func(comparison uint16, value uint32, trueCount, falseCount uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jt: trueCount, Jf: falseCount}
	}
	filter := []unix.SockFilter{
		// Other ABIs have other numbers, and a filter cannot read the flags of openat2 or io_uring.
		load(archOffset), skipIf(unix.BPF_JEQ, t.arch, 1, 0), exit(unsupported),
		load(numberOffset), skipIf(unix.BPF_JGE, x32SyscallBit, 0, 1), exit(unsupported),
		skipIf(unix.BPF_JEQ, unix.SYS_OPENAT2, 0, 1), exit(unsupported),
		skipIf(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP, 0, 1), exit(unsupported),
		skipIf(unix.BPF_JEQ, unix.SYS_TRUNCATE, 0, 1), exit(deny),
	}
	for _, call := range []struct{ number, flagsIndex uint32 }{{unix.SYS_OPENAT, 2}, {t.open, t.openFlagsIndex}} {
		check := [...]unix.SockFilter{
			load(argsOffset + argSize*call.flagsIndex),
			{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: unix.O_TRUNC | unix.O_ACCMODE},
			skipIf(unix.BPF_JEQ, unix.O_TRUNC|unix.O_RDONLY, 1, 0),
			skipIf(unix.BPF_JEQ, unix.O_TRUNC|unix.O_ACCMODE, 0, 1),
			exit(deny),
			exit(allow),
		}
		filter = append(append(filter, skipIf(unix.BPF_JEQ, call.number, 0, uint8(len(check)))), check[:]...)
	}
	return append(filter, exit(allow))
}
