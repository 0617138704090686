package textfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestToUTF8(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "a": "a", "caf\xe9": "caf\xe9", "\uFEFFcaf\xe9": "caf\xe9",
		"\xff\xfea\x00\xe9\x00": "aé", "\xfe\xff\x00a\x00\xe9": "aé",
	} {
		got, err := ToUTF8([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}
