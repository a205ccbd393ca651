//go:build race

package testtools

// RaceEnabled reports whether this program was built with the race detector.
const RaceEnabled = true
