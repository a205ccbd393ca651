//go:build long

package locks_test

const modelSeedCount = 100
