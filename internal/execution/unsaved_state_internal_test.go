package execution

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseCreations_SeparatesCompleteFromStarted(t *testing.T) {
	t.Parallel()
	created, started := parseCreations([]byte(`module.app["a: b"].aws_instance.web[0]: Creating...
aws_db_instance.main: Creating...
aws_vpc.old: Destruction complete after 1s
module.app["a: b"].aws_instance.web[0]: Creation complete after 3s [id=i-123]
aws_db_instance.main: Still creating... [10s elapsed]
`))
	assert.Equal(t, []string{`module.app["a: b"].aws_instance.web[0]`}, created)
	assert.Equal(t, []string{"aws_db_instance.main"}, started)
}
