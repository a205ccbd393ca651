package sandbox

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// abortStalledConnections shuts down each TCP connection of the child process pid that stays open for interval, until
// the process exits. It does nothing if the kernel or a seccomp profile denies pidfd_getfd.
func abortStalledConnections(pid int, interval time.Duration) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(pidfd)
	for previousInodes := map[uint64]bool{}; ; time.Sleep(interval) {
		entries, err := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/fd")
		if err != nil {
			return
		}
		inodes := map[uint64]bool{}
		for _, entry := range entries {
			childFD, _ := strconv.Atoi(entry.Name())
			fd, err := unix.PidfdGetfd(pidfd, childFD, 0)
			if err != nil {
				continue
			}
			if inode, isTCP := getTCPSocketInode(fd); isTCP {
				if inodes[inode] = true; previousInodes[inode] {
					_ = unix.Shutdown(fd, unix.SHUT_RDWR) // The connection may already be closed.
				}
			}
			_ = unix.Close(fd)
		}
		previousInodes = inodes
	}
}

// getTCPSocketInode reports false for any other file, such as the Unix socket of a provider.
func getTCPSocketInode(fd int) (inode uint64, isTCP bool) {
	var stat unix.Stat_t
	protocol, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	if err != nil || protocol != unix.IPPROTO_TCP && protocol != unix.IPPROTO_MPTCP || unix.Fstat(fd, &stat) != nil {
		return 0, false
	}
	return stat.Ino, true
}
