package webhook

import (
	"encoding/json"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/vcs"
)

func newChangeEvent(id int64, name, branch string, installation int64, number int) vcs.Event {
	return vcs.Event{Kind: vcs.PullRequestChanged, Repo: vcs.Repo{ID: id, Name: name, DefaultBranch: branch, Installation: installation}, Number: number}
}

func newCommentEvent(event vcs.Event, id vcs.CommentID, author vcs.User, body string) vcs.Event {
	event.Kind, event.Comment = vcs.Commented, vcs.Comment{ID: id, Author: author, Body: body}
	return event
}

var expectedEvents = map[string]vcs.Event{
	"github/comment_created": newCommentEvent(newChangeEvent(184635124, "packit/hello-world", "main", 1924121, 1418),
		3296937722, vcs.User{ID: 9002, Login: "alice"}, "/packit --package=hello build"),
	"github/comment_edited_on_issue": {},
	"github/pr_closed":               newChangeEvent(186853002, "Codertocat/Hello-World", "master", 1, 2),
	"github/pr_edited_base":          newChangeEvent(217940615, "company-company/acme-rest-api-framework", "develop", 0, 88),
	"github/pr_merged":               newChangeEvent(576689461, "alice/test-ready-release-go", "main", 0, 62),
	"github/pr_opened":               newChangeEvent(186853002, "Codertocat/Hello-World", "master", 1, 2),
	"github/pr_ready_for_review":     newChangeEvent(498312568, "example-org/git-sync-test", "main", 0, 38),
	"github/pr_reopened":             newChangeEvent(1028609128, "alice/test_ci_tmp", "main", 0, 1),
	"github/pr_synchronize_fork":     newChangeEvent(92518221, "example-org/insights-core", "master", 42093056, 4418),
	"github/review_approved":         newChangeEvent(35129377, "baxterthehacker/public-repo", "main", 0, 8),
	"github/review_dismissed":        newChangeEvent(186853002, "Codertocat/Hello-World", "master", 1, 2),
	"gitlab/mr_approved":             newChangeEvent(32059612, "alice/woodpecker", "main", 0, 3),
	"gitlab/mr_close_fork":           newChangeEvent(19258958, "packit-service/hello-world", "master", 0, 19),
	"gitlab/mr_merge":                newChangeEvent(32059612, "alice/woodpecker-test", "main", 0, 4),
	"gitlab/mr_open":                 newChangeEvent(72081820, "demoaccount2-commits-group/test_ci_tmp", "main", 0, 3),
	"gitlab/mr_reopen":               newChangeEvent(72081820, "demoaccount2-commits-group/test_ci_tmp", "main", 0, 1),
	"gitlab/mr_unapproved":           newChangeEvent(72081820, "demoaccount2-commits-group/test_ci_tmp", "main", 0, 3),
	"gitlab/mr_update_push":          newChangeEvent(910, "alice/atlantis-example", "main", 0, 3),
	"gitlab/mr_update_ready":         newChangeEvent(2, "alice/test", "main", 0, 3),
	"gitlab/mr_update_retarget":      newChangeEvent(910, "alice/atlantis-example", "main", 0, 3),
	"gitlab/mr_update_title":         newChangeEvent(72081820, "demoaccount2-commits-group/test_ci_tmp", "main", 0, 3),
	"gitlab/mr_update_to_draft":      newChangeEvent(44067058, "alice/demo", "main", 0, 3),
	"gitlab/note_create": newCommentEvent(newChangeEvent(5, "gitlab-org/gitlab-test", "master", 0, 1),
		1244, vcs.User{ID: 1, Login: "root"}, "This MR needs work."),
	"gitlab/note_no_action_subgroup": newCommentEvent(newChangeEvent(7804027, "alice-test/subgroup/sub-subgroup/atlantis-example", "main", 0, 2),
		96056916, vcs.User{ID: 1755902, Login: "alice"}, "atlantis plan"),
}

// loadRecordedDelivery returns a request with the recorded payload name. If field is not empty, it is set to value.
func loadRecordedDelivery(tb testing.TB, name, field string, value any) *http.Request {
	tb.Helper()
	body, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	require.NoError(tb, err)
	if field != "" {
		var payload map[string]any
		require.NoError(tb, json.Unmarshal(body, &payload))
		if parentField, childField, isNested := strings.Cut(field, "."); isNested {
			payload[parentField].(map[string]any)[childField] = value
		} else {
			payload[field] = value
		}
		body, err = json.Marshal(payload)
		require.NoError(tb, err)
	}
	prefix, _, _ := strings.Cut(path.Base(name), "_")
	event := map[string]string{
		"pr": "pull_request", "review": "pull_request_review", "comment": "issue_comment", "mr": "Merge Request Hook", "note": "Note Hook",
	}[prefix]
	return newDelivery(vcs.Kind(path.Dir(name)), event, string(body), secret)
}

func assertEventStored(t *testing.T, expected vcs.Event, req *http.Request, name string) {
	t.Helper()
	s := newTestServer(t, "*", secret)
	status := s.serveRequest(req).Code
	if expected.Kind == vcs.Ignored {
		assert.Equal(t, http.StatusOK, status, name)
		assert.Empty(t, s.storedEvents, name)
		return
	}
	expected.Forge, expected.DeliveryID = vcs.Kind(path.Dir(name)), "d1"
	assert.Equal(t, []vcs.Event{expected}, s.storedEvents, name)
}

func TestHandler_DecodesRecordedPayloads(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/*/*.json")
	require.NoError(t, err)
	require.Len(t, expectedEvents, len(files))
	for name, expected := range expectedEvents {
		assertEventStored(t, expected, loadRecordedDelivery(t, name, "", nil), name)
	}
}

func TestHandler_DecodesModifiedPayloads(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, field string
		value       any
		isHandled   bool
	}{
		{"github/comment_created", "action", "edited", false},
		{"github/comment_created", "action", "deleted", false},
		{"github/comment_edited_on_issue", "action", "created", false},
		{"github/pr_opened", "action", "labeled", false},
		{"github/pr_opened", "action", "converted_to_draft", true},
		{"github/pr_opened", "repository.custom_properties", map[string]any{"teams": []string{"a", "b"}}, true},
		{"github/review_approved", "review.state", "changes_requested", true},
		{"gitlab/note_create", "object_attributes.action", "update", false},
		{"gitlab/note_create", "object_attributes.system", true, false},
		{"gitlab/note_create", "object_attributes.noteable_type", "WikiPage::Meta", false},
		{"gitlab/mr_open", "object_attributes.approvals_before_merge", 2, true},
		{"gitlab/mr_update_title", "changes.reviewers", [][]map[string]int{{{"id": 1}}, {{"id": 1}}}, true},
	} {
		var expected vcs.Event
		if test.isHandled {
			expected = expectedEvents[test.name]
		}
		assertEventStored(t, expected, loadRecordedDelivery(t, test.name, test.field, test.value), test.name)
	}
}

func BenchmarkDelivery(b *testing.B) {
	s := newTestServer(b, "*", secret)
	body, err := os.ReadFile("testdata/github/pr_opened.json")
	require.NoError(b, err)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		s.storedEvents = nil
		require.Equal(b, http.StatusAccepted, s.serveRequest(newDelivery(vcs.GitHub, "pull_request", string(body), secret)).Code)
	}
}
