package execution

import (
	"context"
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

func TestPlanServer_CachesOutputsUntilKeyChanges(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		mutate        func(*Task)
		expectedReads string
	}{
		"another unit":         {func(task *Task) { task.Request.Unit = "other" }, "1"},
		"another generation":   {func(task *Task) { task.State.Workflow.OutputsGeneration++ }, "2"},
		"another pull request": {func(task *Task) { task.State.ID++ }, "2"},
		"a removed unit's run": {func(task *Task) { task.BaseSpec.Commit = "base" }, "2"},
		"the lock is acquired": {func(task *Task) { task.Request.Inputs.Lock = 1 }, "2"},
	} {
		coordinator, err := NewCoordinator(nil, nil, nil)
		require.NoError(t, err)
		readCount := 0
		countReads := func(context.Context) (tfplan.Outputs, error) {
			readCount++
			return tfplan.Outputs{"reads": {Value: json.RawMessage(strconv.Itoa(readCount))}}, nil
		}
		task := Task{State: &pullrequest.State{Analysis: &pullrequest.Analysis{}}, Server: StandaloneServer{}}
		_, err = coordinator.newPlanServer(task, unit.Affected{}).loadUpstream(t.Context(), "up", countReads)
		require.NoError(t, err)

		test.mutate(&task)
		upstream, err := coordinator.newPlanServer(task, unit.Affected{}).loadUpstream(t.Context(), "up", countReads)
		require.NoError(t, err)
		assert.Equal(t, test.expectedReads, string(upstream.ActualOutputs["reads"].Value), name)
	}
}
