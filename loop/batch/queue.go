package batch

import "sync"

// queue hands out the index of each job once all that it needs have ended.
type queue struct {
	// ready is closed once every job has ended.
	ready chan int

	jobs []Job
	lock sync.Mutex
	left int
	// unended counts each group's jobs, and unmet each job's needs.
	unended map[string]int
	unmet   []int
	// waiting holds the jobs that need each group.
	waiting map[string][]int
}

func newQueue(jobs []Job) *queue {
	q := &queue{ready: make(chan int, len(jobs)), jobs: jobs, left: len(jobs), unended: map[string]int{}, unmet: make([]int, len(jobs)), waiting: map[string][]int{}}
	for _, job := range jobs {
		q.unended[job.Group]++
	}
	for i, job := range jobs {
		for _, group := range job.Needs {
			if q.unended[group] > 0 {
				q.unmet[i], q.waiting[group] = q.unmet[i]+1, append(q.waiting[group], i)
			}
		}
		if q.unmet[i] == 0 {
			q.ready <- i
		}
	}
	return q
}

func (q *queue) end(job int) {
	q.lock.Lock()
	defer q.lock.Unlock()
	group := q.jobs[job].Group
	if q.unended[group]--; q.unended[group] == 0 {
		for _, i := range q.waiting[group] {
			if q.unmet[i]--; q.unmet[i] == 0 {
				q.ready <- i
			}
		}
	}
	if q.left--; q.left == 0 {
		close(q.ready)
	}
}
