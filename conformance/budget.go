package conformance

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"
)

const (
	seedVariable  = "CONFORMANCE_SEED"
	stepsVariable = "CONFORMANCE_STEPS"
	timeVariable  = "CONFORMANCE_TIME"

	// serverShare is the part of a quick run's steps that a real server gets.
	serverShare = 0.2
)

// budget says how long each random property runs.
type budget struct {
	firstSeed uint64
	scale     float64 // multiplies a property's steps
	timeEach  time.Duration
	shrinkFor time.Duration
}

func newBudget(properties []property, synctest bool) (budget, error) {
	b := budget{firstSeed: 1, scale: serverShare, shrinkFor: 30 * time.Second}
	if synctest {
		b.scale = 1
	}
	quickSteps, random := 0, 0
	for _, p := range properties {
		quickSteps += p.steps
		random += min(p.steps, 1)
	}
	if text := os.Getenv(stepsVariable); text != "" {
		steps, err := strconv.ParseUint(text, 10, 63)
		if err != nil || steps == 0 {
			return b, fmt.Errorf("%s is %q, not a positive whole number", stepsVariable, text)
		}
		b.scale, b.firstSeed = float64(steps)/float64(max(quickSteps, 1)), newSeed()
	}
	if text := os.Getenv(timeVariable); text != "" {
		total, err := time.ParseDuration(text)
		if err != nil || total <= 0 {
			return b, fmt.Errorf("%s is %q, not a duration such as 10m", timeVariable, text)
		}
		b.timeEach, b.firstSeed = total/time.Duration(max(random, 1)), newSeed()
	}
	if text := os.Getenv(seedVariable); text != "" {
		seed, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return b, fmt.Errorf("%s is %q, not a whole number below 2^31", seedVariable, text)
		}
		b.firstSeed = seed
	}
	return b, nil
}

// newSeed leaves room to count up within an int on every platform.
func newSeed() uint64 { return rand.Uint64N(1 << 30) }

// isSpent tells whether p has run enough.
func (b budget) isSpent(p property, steps int, elapsed time.Duration) bool {
	return p.steps == 0 || (float64(steps) >= b.scale*float64(p.steps) && elapsed >= b.timeEach)
}
