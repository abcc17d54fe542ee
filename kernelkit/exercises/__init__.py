"""The course's exercises, with their hints and solutions: one module for each lesson.

The last section of each lesson is written from these. docs/exercises.md says how to add one.
"""
