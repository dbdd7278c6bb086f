# A model plays the user, and the agent still has its tools.
#   hrun run examples/conversation.hcl

provider "clerk" {
  type = "scripted"
  turns = [
    { say = "Which day would you like?" },
    { tool = "write", args = { path = "booking.txt", content = "Friday, 2 people\n" } },
    { say = "You have a table for two on Friday." },
  ]
}

provider "guest" {
  type  = "scripted"
  turns = [{ say = "Friday, for two." }, { tool = "end_conversation" }]
}

task "booking" {
  provider = provider.clerk
  system   = "You take a restaurant's bookings, and note each in booking.txt."
  prompt   = "I would like a table."
  workspace { files = {} }
  allow { write = ["booking.txt"] }

  user {
    provider = provider.guest
    persona  = "You want a table for two on Friday. Say so only when you are asked."
  }

  verify "booked" { expr = "file('booking.txt') contains 'Friday'" }
}
