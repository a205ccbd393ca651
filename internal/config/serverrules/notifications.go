package serverrules

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"terrace/internal/config/yamlfile"
	"terrace/internal/notification"
	"terrace/internal/notify"
)

// Receiver is a Slack channel or a webhook that receives events.
type Receiver struct {
	SlackURLFile string `yaml:"slack_url_file,omitempty"`
	WebhookURL   string `yaml:"webhook_url,omitempty"`
	SecretFile   string `yaml:"secret_file,omitempty"`
	// Events filters by event kind. An empty list selects all kinds.
	Events []notification.Kind `yaml:"events,omitempty"`
}

// ListNotificationTargets returns the targets for events of kind in a repository, in a stable order. It rereads the
// secret files on each call, so that they can be rotated.
func (c *Config) ListNotificationTargets(host, repoName string, kind notification.Kind) ([]notify.Target, error) {
	var targets []notify.Target
	for _, receiver := range c.mergeEntries(host, repoName).Notifications {
		if len(receiver.Events) > 0 && !slices.Contains(receiver.Events, kind) {
			continue
		}
		target, err := c.loadTarget(receiver)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

// ListSecretFiles returns the files that runs must not read: the secret files that the rules reference, and the rules
// file itself, which may contain credentials.
func (c *Config) ListSecretFiles() []string {
	if c.path == "" {
		return nil
	}
	files := []string{c.path}
	for _, entry := range c.file.Repos {
		for _, receiver := range entry.Notifications {
			files = append(files, c.resolvePath(receiver.SlackURLFile+receiver.SecretFile))
		}
	}
	return files
}

var errInvalidReceiver = errors.New("set either slack_url_file, or webhook_url and secret_file")

func (c *Config) loadTarget(receiver Receiver) (notify.Target, error) {
	isSlack := receiver.SlackURLFile != ""
	if isSlack == (receiver.WebhookURL != "") || isSlack == (receiver.SecretFile != "") {
		return notify.Target{}, errInvalidReceiver
	}
	data, err := os.ReadFile(c.resolvePath(receiver.SlackURLFile + receiver.SecretFile))
	if err != nil {
		return notify.Target{}, fmt.Errorf("read a notification's secret: %w", err)
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if isSlack {
		return notify.NewSlackTarget(secret)
	}
	return notify.NewWebhookTarget(receiver.WebhookURL, secret)
}

func (c *Config) checkReceiver(receiver *Receiver, pos yamlfile.Position) error {
	if _, err := c.loadTarget(*receiver); err != nil {
		return pos.Errorf("%v", err)
	}
	return yamlfile.CheckEach(pos.Key("events"), receiver.Events, func(kind *notification.Kind, pos yamlfile.Position) error {
		if !slices.Contains(notification.ListKinds(), *kind) {
			return pos.Errorf("%q is not one of %v", *kind, notification.ListKinds())
		}
		return nil
	})
}
