message_passing: {}
