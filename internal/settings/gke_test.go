package settings_test

import "testing"

func TestEveryGKEField(t *testing.T) { t.Skip() }
