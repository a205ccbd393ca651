package render

import (
	"strings"

	"terrace/internal/view"
)

// FormatReply renders a short reply. format must be trusted Markdown, with a one-letter verb such as %s for each
// argument.
//
// Arguments are always escaped, also between backticks in format. A [Code], a unit path or a slice of paths is rendered
// as code. The forge interprets only a [User], a [PullRequestRef] and a [Link]. Any other argument, such as an error,
// is parsed as a sentence that may contain code spans.
func FormatReply(format string, args ...any) string {
	return formatText(format, args...).Markdown()
}

// FormatRejection renders a reply that lists the reasons for rejecting a command. format and args are as for
// [FormatReply].
func FormatRejection(reasons []string, format string, args ...any) string {
	intro := formatText(format, args...)
	if len(reasons) == 1 {
		return joinTexts(" ", intro, ParseSentence(reasons[0])).Markdown()
	}
	d := document{headline: intro.Markdown() + "\n\n", sections: []*section{newListSection("reason", formatListItems(reasons))}}
	d.truncationOrder = d.sections
	return d.render(maxNoticeBytes)
}

// FormatHelp renders the list of commands, each starting with commandPrefix.
func FormatHelp(commandPrefix string) string {
	r := renderer{view.Rollout{CommandPrefix: commandPrefix}}
	writeTable := func(b *strings.Builder, rows [][2]string) {
		b.WriteString(formatTableHeader(formatText("Comment"), formatText("Description")))
		for _, row := range rows {
			b.WriteString(formatTableRow(formatText("%s", r.formatCommand(row[0])), formatText(row[1])))
		}
	}

	var b strings.Builder
	b.WriteString("### Commands\n\n")
	writeTable(&b, [][2]string{
		{"plan", "Plans again. Every push is planned automatically."},
		{"apply", "Applies the reviewed plans, in dependency order."},
		{"skip -d PATH REASON", "Skips a unit and its pending dependents."},
		{"cancel", "Interrupts the plans and applies in progress."},
		{"unlock", "Releases this pull request's locks and discards its plans."},
		{"help", "Shows this help."},
	})
	b.WriteString("\n`-d PATH` selects units for `plan` and `apply`. It can be repeated, and can be a glob such as `live/prod/**`. " +
		"`-p NAME` selects a unit by name. Post each command as a separate comment.\n\n" +
		"<details><summary>More commands</summary>\n\n")
	writeTable(&b, [][2]string{
		{"plan --commit SHA", "Plans a commit from a fork. Review its code first."},
		{"plan --destroy", "Plans to destroy all resources of the units."},
		{"plan -- FLAGS", "Plans with `-target`, `-replace`, `-var` or `-refresh=false`."},
		{"apply --destroy-removed", "Also destroys the units that this pull request removes."},
		{"apply --emergency REASON", "Applies without approval, if you are in the emergency team."},
		{"waive -d PATH REASON", "Waives the policies for one plan, if you are a policy owner."},
		{"import -d PATH ADDRESS ID", "Imports a resource."},
		{"state rm -d PATH ADDRESS...", "Removes resources from the state."},
		{"state mv -d PATH FROM TO", "Moves a resource within the state."},
		{"force-unlock -d PATH LOCK_ID", "Releases the backend's state lock."},
		{"bootstrap -d PATH", "Creates the unit's state backend."},
		{"state restore -d PATH", "Writes the state that an apply could not save, and unblocks the unit."},
		{"state discard -d PATH", "Unblocks the unit without that state."},
	})
	b.WriteString("\nThe last seven commands only post a preview. An approved `apply` then runs them.\n\n</details>")
	return b.String()
}
