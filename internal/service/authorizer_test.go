package service

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/vcs"
)

// countingForge counts GetAccess calls, and grants write access only to the login "writer".
type countingForge struct {
	vcs.Forge

	callCount int
}

func (f *countingForge) GetAccess(_ context.Context, _ vcs.Repo, user vcs.User) (vcs.Access, error) {
	f.callCount++
	if user.Login == "writer" {
		return vcs.Write, nil
	}
	return vcs.NoAccess, nil
}

func TestAuthorizer_RateLimitsUntrustedUsers(t *testing.T) {
	t.Parallel()
	forge := &countingForge{}
	auth := newAuthorizer(vcs.Forges{vcs.GitHub: forge}, slog.New(slog.DiscardHandler))
	newActor := func(login string) Actor { return Actor{Forge: vcs.GitHub, User: vcs.User{ID: 1, Login: login}} }
	newRepo := func(key int) pullrequest.Repo { return pullrequest.Repo{Key: int64(key), Forge: vcs.GitHub} }

	for key := range 10 * untrustedChecksPerHour {
		access, _ := auth.getListAccess(t.Context(), newActor("non-member"), newRepo(key))
		require.Equal(t, vcs.NoAccess, access)
	}
	assert.Less(t, forge.callCount, 2*untrustedChecksPerHour)

	_, err := auth.getAccess(t.Context(), newActor("writer"), newRepo(0))
	require.NoError(t, err, "a single pull request's access check is not rate limited")
	access, err := auth.getListAccess(t.Context(), newActor("writer"), newRepo(1))
	require.NoError(t, err)
	assert.Equal(t, vcs.Write, access)
}
