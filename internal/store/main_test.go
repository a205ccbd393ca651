package store_test

import (
	"testing"

	"terrace/internal/testutil/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }
