package conformance

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func setBudget(t *testing.T, seed, steps, duration string) {
	t.Setenv(seedVariable, seed)
	t.Setenv(stepsVariable, steps)
	t.Setenv(timeVariable, duration)
}

func TestSoakRunsTheStepsAskedFor(t *testing.T) {
	setBudget(t, "41", "100", "")
	seeds := map[uint64]bool{}
	threeSteps := func(w *world) {
		seeds[w.outcome.seed] = true
		for range 3 {
			w.step("step")
		}
	}
	properties := []property{randomized("small", 1, threeSteps), randomized("large", 3, threeSteps), scenario("once", func(*world) {})}
	budget, err := newBudget(properties, true)
	require.NoError(t, err)
	s := &suite{harness: mutant{}.harness(), budget: budget}
	for _, p := range properties {
		require.Nil(t, s.check(t, p))
	}
	assert.Equal(t, "35 cases, 102 steps, 0 faults fired ()", s.tally.String())
	assert.Len(t, seeds, 25)
	assert.True(t, seeds[41] && seeds[65])
}

func TestSoakTimeIsShared(t *testing.T) {
	setBudget(t, "", "", "10m")
	p := property{steps: 10}
	budget, err := newBudget([]property{p, p, {}}, true)
	require.NoError(t, err)
	assert.False(t, budget.isSpent(p, 1000, 4*time.Minute))
	assert.True(t, budget.isSpent(p, 1000, 5*time.Minute))
}

func TestBadBudgetIsNamed(t *testing.T) {
	for variable, text := range map[string]string{seedVariable: "-1", stepsVariable: "many", timeVariable: "10"} {
		setBudget(t, "", "", "")
		t.Setenv(variable, text)
		_, err := newBudget(nil, true)
		assert.ErrorContains(t, err, variable)
	}
}

func TestBrokenCasesFail(t *testing.T) {
	s := &suite{harness: mutant{}.harness(), budget: budget{scale: 1}}
	for want, p := range map[string]property{
		"took no step": randomized("", 1, func(*world) {}),
		"panic: oops":  scenario("", func(w *world) { w.join(w.spawn(func() { panic("oops") })) }),
		"in vain":      scenario("", func(w *world) { await(w, make(chan int), "nothing") }),
	} {
		found := s.check(t, p)
		require.NotNil(t, found, want)
		assert.Contains(t, found.failures[0], want)
	}
}

func TestEachPropertyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/guarantees.md")
	require.NoError(t, err)
	sections := regexp.MustCompile(`(?m)^## `).Split(string(page), -1)
	for _, topic := range topics {
		var documented, run []string
		for _, section := range sections {
			if !strings.HasPrefix(section, "`"+topic.name+"`") {
				continue
			}
			for _, lastColumn := range regexp.MustCompile(`(?m)\| (`+"`"+`[^|]+) \|$`).FindAllStringSubmatch(section, -1) {
				documented = append(documented, regexp.MustCompile(`\w+`).FindAllString(lastColumn[1], -1)...)
			}
		}
		for _, p := range topic.properties() {
			run = append(run, p.name)
		}
		assert.Subset(t, documented, run, "a property of %s is missing from the page", topic.name)
		assert.Subset(t, run, documented, "the page names a property that %s lacks", topic.name)
	}
}
