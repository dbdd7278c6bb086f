package entry

import "time"

func withSlack(_ time.Duration, start func() error) error { return start() }
