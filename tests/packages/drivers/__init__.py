"""An agent in each real framework. `converse(plan)` gives each conversation's answers and the history that it kept."""
