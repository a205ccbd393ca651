package checkout_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git"
	"terrace/runner/internal/checkout"
)

func drainRecoveredFiles(t *testing.T, pool checkout.Pool) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, pool.DrainRecoveredFiles(func(name string, content []byte) error {
		files[name] = string(content)
		return nil
	}))
	return files
}

func TestProtectFile_SurvivesCheckoutRemoval(t *testing.T) {
	t.Parallel()
	request := commitFiles(t, git.Repo{Dir: t.TempDir()}, map[string]string{"app/main.tf": ""})
	// Closing only the lock simulates a killed server.
	for name, finishRun := range map[string]func(checkout.Pool, *checkout.Checkout) error{
		"released":  func(_ checkout.Pool, c *checkout.Checkout) error { return c.Release() },
		"discarded": func(_ checkout.Pool, c *checkout.Checkout) error { return c.Discard() },
		"pruned":    func(p checkout.Pool, c *checkout.Checkout) error { return errors.Join(c.Lock.Close(), p.Prune()) },
		"run again": func(p checkout.Pool, c *checkout.Checkout) error {
			return errors.Join(c.Lock.Close(), acquireCheckout(t, p, request).Release())
		},
	} {
		pool := checkout.Pool{Dir: t.TempDir()}
		runCheckout := acquireCheckout(t, pool, request)
		require.NoError(t, runCheckout.ProtectFile("app/errored.tfstate", "7"))
		require.NoError(t, os.WriteFile(filepath.Join(runCheckout.Root, "app/errored.tfstate"), []byte("state"), 0o600))
		require.NoError(t, pool.Prune())
		require.DirExists(t, runCheckout.Root, "a checkout in use is not pruned")

		require.NoError(t, finishRun(pool, runCheckout), name)
		assert.NoDirExists(t, runCheckout.Dir, name)
		require.ErrorIs(t, pool.DrainRecoveredFiles(func(string, []byte) error { return assert.AnError }), assert.AnError, name)
		assert.Equal(t, map[string]string{"7": "state"}, drainRecoveredFiles(t, pool), name)
		assert.Empty(t, drainRecoveredFiles(t, pool), name)
	}
}

func TestProtectFile_IgnoresSymlinkOutsideRoot(t *testing.T) {
	t.Parallel()
	outsideFile := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(outsideFile, []byte("secret"), 0o600))
	pool := checkout.Pool{Dir: t.TempDir()}
	runCheckout := acquireCheckout(t, pool, commitFiles(t, git.Repo{Dir: t.TempDir()}, map[string]string{"main.tf": ""}))
	require.NoError(t, runCheckout.ProtectFile("errored.tfstate", "7"))
	require.NoError(t, os.Symlink(outsideFile, filepath.Join(runCheckout.Root, "errored.tfstate")))
	require.NoError(t, runCheckout.Release())
	assert.Empty(t, drainRecoveredFiles(t, pool))
}
