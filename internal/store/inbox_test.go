package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terrace/internal/store"
	"terrace/internal/testutil/pgtest"
	"terrace/vcs"
)

func TestSaveEvent_PushDuringFirstReconcileRequestsAnother(t *testing.T) {
	t.Parallel()
	ctx, repo := t.Context(), vcs.Repo{ID: 1, Name: "a/b"}
	db, err := openWithKeys(t, pgtest.NewPool(t), oldKey)
	require.NoError(t, err)
	id := createPullRequest(t, db)
	firstTask, err := db.Tasks.Claim(ctx, store.TaskReconcile, id, time.Hour)
	require.NoError(t, err)

	require.NoError(t, db.Inbox.SaveEvent(ctx, "forge.test", vcs.Event{Kind: vcs.BranchPushed, Forge: vcs.Gitea, Repo: repo, Branch: "main"}))
	require.NoError(t, db.Tasks.Finish(ctx, firstTask))
	secondTask, err := db.Tasks.Claim(ctx, store.TaskReconcile, id, time.Hour)
	require.NoError(t, err)
	require.NotNil(t, secondTask)
}
