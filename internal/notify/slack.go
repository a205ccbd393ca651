package notify

import (
	"cmp"
	"fmt"
	"strings"

	"terrace/internal/notification"
	"terrace/internal/unit"
)

const (
	// maxSlackTextLength keeps a section below Slack's limit of 3,000 characters, even if every character is escaped.
	maxSlackTextLength = 550
	maxListedUnits     = 10
)

type slackMessage struct {
	// Text is shown in push notifications.
	Text   string       `json:"text"`
	Mrkdwn bool         `json:"mrkdwn"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// newSlackMessage puts all user-provided text in plain_text blocks, which disable mentions and links.
func newSlackMessage(event notification.Event) slackMessage {
	headline := escapeSlackText(formatHeadline(event))
	message := slackMessage{Text: headline}
	unitList := escapeSlackText(formatUnitList(event.Units))
	for _, text := range []string{headline, escapeSlackText(event.Title), escapeSlackText(event.Reason), unitList} {
		if strings.TrimSpace(text) != "" {
			message.Blocks = append(message.Blocks, slackBlock{"section", slackText{"plain_text", text}})
		}
	}
	if event.URL != "" {
		link := "<" + escapeSlackText(strings.ReplaceAll(event.URL, "|", "%7C")) + ">"
		message.Blocks = append(message.Blocks, slackBlock{"section", slackText{"mrkdwn", link}})
	}
	return message
}

func escapeSlackText(text string) string {
	if runes := []rune(text); len(runes) > maxSlackTextLength {
		text = string(runes[:maxSlackTextLength]) + "…"
	}
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

func formatHeadline(event notification.Event) string {
	title := map[notification.Kind]string{
		notification.Applied:   "Applied",
		notification.Failed:    "Apply failed",
		notification.Drifted:   "Drift found",
		notification.Emergency: "Emergency apply",
		notification.Frozen:    "Applies are frozen",
		notification.Unfrozen:  "Applies are unfrozen",
	}[event.Kind]
	headline := title + " in " + cmp.Or(event.Repo, "all repositories")
	if event.PullRequest != 0 {
		headline += fmt.Sprintf(" #%d", event.PullRequest)
	}
	if event.Actor != "" {
		headline += " (" + event.Actor + ")"
	}
	return headline
}

func formatUnitList(units []unit.ID) string {
	var lines []string
	for _, unitID := range units[:min(len(units), maxListedUnits)] {
		lines = append(lines, "• "+string(unitID))
	}
	if omittedCount := len(units) - len(lines); omittedCount > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", omittedCount))
	}
	return strings.Join(lines, "\n")
}
